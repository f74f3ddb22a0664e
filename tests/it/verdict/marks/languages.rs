//! One feature in each language and each Linux tier: a line that the tests hold, a boundary that
//! they miss, and a branch that they never take.

use serde_json::json;

use super::*;
use crate::require;
use crate::support::{fingerprint, is_met};

#[track_caller]
fn marks_in_each_tier(diff: &str, test: &str) {
    let case = Case::new(diff);
    let before = fingerprint(&case.desk.repo);
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| is_met(tier)) {
        let ran = case.verify(test, &["--sandbox", tier]).is("needs-review");
        assert_eq!((ran.code, ran.findings()), (3, vec![]), "{}", ran.last());
        assert_eq!(ran.last()["change_kind"], "feature", "{}", ran.last());
        let (file, line, _) = case.expected.iter().rfind(|it| it.2 == "held").unwrap();
        let holder = &marked(&ran, file, *line)["test"];
        mentions(holder["name"].as_str().unwrap().to_lowercase(), "small");
        assert_eq!(holder["is_new"], true);
        assert!(fingerprint(&case.desk.repo) == before, "{tier} changed the project");
    }
}

#[test]
fn python() {
    require!("pytest");
    let diff = "
@ fees.py
 RATE = 2
I# Large orders ship for nothing.
Hdef fee(total):
U    if total < 0:
N        raise ValueError('negative')
U    if total > 100:
H        return 0
H    return total + 5
@ test_fees.py
 import fees
 def test_rate():
     assert fees.RATE == 2
+def test_large():
+    assert fees.fee(500) == 0
+def test_small():
+    assert fees.fee(10) == 15
";
    marks_in_each_tier(diff, "pytest");
    let ran = judged(diff, "pytest");
    assert_eq!(headline(&ran), "Adds `fee`, with 2 tests. Read 3 of 7 changed lines.");
    assert_eq!(
        ran.last()["lines"],
        json!({ "held": 3, "inert": 1, "unheld": 2, "not-run": 1, "unknown": 0 })
    );
    let boundary = &ran.last()["to_read"][2];
    assert_eq!(boundary["why"], "The tests still pass with `>=` for `>`.");
    assert_eq!(boundary["mutant"]["after"], json!(["if total >= 100:"]));
}

/// `head` brings `fees`, `it` and `assert` into scope.
fn script(source: &str, [start, typed, end]: [&str; 3], tests: &str, head: &str) -> String {
    format!(
        "
@ {source}
 {start}const rate = 2;
H{start}function fee(total{typed}) {{
U  if (total < 0) {{
N    throw new Error('negative');
+  }}
U  if (total > 100) return 0;
H  return total + 5;
+}}
+{end}
@ {tests}
 {head}
 it('loads', () => assert.ok(fees));
+it('large', () => assert.strictEqual(fees.fee(500), 0));
+it('small', () => assert.strictEqual(fees.fee(10), 15));
"
    )
}

#[test]
fn typescript_with_vitest() {
    require!("vitest");
    let head = "import assert from 'node:assert'; import * as fees from './fees';";
    let diff = script("fees.ts", ["export ", ": number", ""], "fees.test.ts", head);
    marks_in_each_tier(&diff, "vitest run --globals");
}

#[test]
fn javascript_with_jest_and_mocha() {
    require!("jest", "mocha");
    let head = "const assert = require('assert'), fees = require('../fees');";
    let diff = script("fees.js", ["", "", "module.exports = { fee };"], "test/fees.test.js", head);
    let diff = format!("{diff}@ package.json\n {{}}");
    marks_in_each_tier(&diff, "jest");
    marks_in_each_tier(&diff, "mocha");
}

#[test]
fn rust() {
    require!("cargo");
    let diff = r#"
@ Cargo.toml
 [package]
 name = "fees"
 edition = "2021"
@ .gitignore
 target
 Cargo.lock
@ src/lib.rs
 #![deny(warnings)]
 pub const RATE: i32 = 2;
Hpub fn fee(total: i32) -> i32 {
U    if total < 0 {
N        panic!("negative");
+    }
U    if total > 100 {
H        return 0;
+    }
H    total + 5
+}
 #[cfg(test)]
 mod tests {
     #[test]
     fn rate() { assert_eq!(super::RATE, 2); }
+    #[test]
+    fn large() { assert_eq!(super::fee(500), 0); }
+    #[test]
+    fn small() { assert_eq!(super::fee(10), 15); }
 }
"#;
    marks_in_each_tier(diff, "cargo test");
}

#[test]
fn go() {
    require!("go");
    let diff = r#"
@ go.mod
 module example.com/fees
 go 1.21
@ fees.go
 package fees
 const Rate = 2
Hfunc Fee(total int) int {
U	if total < 0 {
N		panic("negative")
+	}
U	if total > 100 {
H		return 0
+	}
H	return total + 5
+}
@ fees_test.go
 package fees
 import "testing"
 func TestRate(t *testing.T) { if Rate != 2 { t.Fatal("wrong") } }
+func TestLarge(t *testing.T) { if Fee(500) != 0 { t.Fatal("wrong") } }
+func TestSmall(t *testing.T) { if Fee(10) != 15 { t.Fatal("wrong") } }
"#;
    marks_in_each_tier(diff, "go test ./...");
}

#[test]
fn ruby_with_rspec_and_minitest() {
    require!("rspec");
    let source = "
@ lib/fees.rb
 module Fees
   RATE = 2
H  def self.fee(total)
U    if total < 0
N      raise ArgumentError
+    end
U    return 0 if total > 100
H    total + 5
+  end
 end";
    let spec = "
@ spec/fees_spec.rb
 require 'fees'
 RSpec.describe Fees do
   it('rate') { expect(Fees::RATE).to eq 2 }
+  it('large') { expect(Fees.fee(500)).to eq 0 }
+  it('small') { expect(Fees.fee(10)).to eq 15 }
 end";
    let test = "
@ test/fees_test.rb
 require 'minitest/autorun'
 require 'fees'
 class FeesTest < Minitest::Test
   def test_rate() = assert_equal(2, Fees::RATE)
+  def test_large() = assert_equal(0, Fees.fee(500))
+  def test_small() = assert_equal(15, Fees.fee(10))
 end";
    marks_in_each_tier(&[source, spec].concat(), "rspec");
    marks_in_each_tier(&[source, test].concat(), "ruby -Ilib test/fees_test.rb");
}

#[test]
fn a_script_and_data_are_judged_by_taking_hunks_back() {
    let large: String = (0..11).map(|number| format!("?echo step {number}\n")).collect();
    let diff = format!(
        "
@ src/greet.sh
-echo goodbye
Hecho hello
 cat src/limits.ini >/dev/null
I# It greets.
 true
{large}@ src/limits.ini
-tries = 5
Utries = 500
@ tests/run.sh
 sh src/greet.sh | grep -q hello && sh src/greet.sh | grep -q 'step 3'
"
    );
    let case = Case::new(&diff);
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| is_met(tier)) {
        case.verify("sh tests/run.sh", &["--sandbox", tier]).is("needs-review");
    }
}

#[test]
fn a_fallback_that_no_test_takes_is_left_to_read() {
    require!("cargo", "go");
    let rust = r#"
@ Cargo.toml
 [package]
 name = "sizes"
 edition = "2021"
@ src/lib.rs
 pub const UNIT: &str = "mm";
Hpub fn width(text: &str) -> u32 {
H    text.parse().unwrap_or_default()
+}
Upub fn height(text: &str) -> u32 {
U    text.parse().unwrap_or_default()
+}
@ tests/sizes.rs
+#[test]
+fn reads() {
+    assert_eq!((sizes::width("2"), sizes::width("x"), sizes::height("3")), (2, 0, 3));
+}
"#;
    let go = r#"
@ go.mod
 module sizes
 go 1.22
@ sizes.go
 package sizes
+import ("strconv"; "strings")
+func Size(text string) int {
H	number, _ := strings.CutSuffix(text, "mm")
U	size, _ := strconv.Atoi(number)
H	return size
+}
@ sizes_test.go
+package sizes
+import "testing"
+func TestSize(t *testing.T) {
+	if Size("2mm") != 2 {
+		t.Fail()
+	}
+}
"#;
    for (diff, test) in [(rust, "cargo test"), (go, "go test ./...")] {
        let ran = judged(diff, test).is("needs-review");
        mentions(ran.last()["to_read"][0]["why"].as_str().unwrap(), "in place of this fallback");
    }
}

#[test]
fn a_method_of_one_line_or_of_none_is_judged() {
    require!("rspec");
    let diff = "
@ lib/post.rb
 class Post < Struct.new(:tags)
H  def first = tags.first
U  def wipe = tags.clear
U  def freeze; end
 end
@ spec/post_spec.rb
+require 'post'
+RSpec.describe Post do
+  it('has a first tag') { expect(Post.new([3]).first).to eq(3) }
+  it('runs') { Post.new([3]).tap(&:wipe).freeze }
+end
";
    judged(diff, "rspec").is("needs-review");
}

#[test]
fn a_rate_is_not_held_by_a_test_of_its_range() {
    require!("pytest");
    let diff = "
@ fees.py
 RATE = 2
Udef deposit(total):
U    return total * 0.25
@ test_fees.py
+import fees
+def test_deposit():
+    assert 0 < fees.deposit(100) < 100
";
    let ran = judged(diff, "pytest").is("needs-review");
    assert_eq!(ran.last()["to_read"][0]["why"], "The tests still pass with `0.125` for `0.25`.");
}
