//! Verifies patches to Ruby projects, with the real RSpec, minitest, Rake and Bundler.

use super::*;
use crate::require;
use crate::support::Running;

const SOURCE: &str = "lib/records.rb";
const BUG: &str = "line.count(',') + 1";
const FIX: &str = "line.empty? ? 0 : line.count(',') + 1";
const SPEC: &str = "spec/records_spec.rb";
const BLANK_SPEC: &str = "  it('counts a blank') { expect(Records.count('')).to eq 0 }\n";
const TEST: &str = "test/records_test.rb";
const BLANK_TEST: &str = "  def test_blank\n    assert_equal 0, Records.count('')\n  end\n";

fn source(body: &str) -> String {
    format!("module Records\n  def self.count(line)\n    {body}\n  end\nend\n")
}

fn spec(more: &str) -> String {
    format!(
        "require 'records'\nRSpec.describe Records do\n{more}  \
         it('counts two') {{ expect(Records.count('a,b')).to eq 2 }}\nend\n"
    )
}

fn test(more: &str) -> String {
    format!(
        "require 'minitest/autorun'\nrequire 'records'\nclass RecordsTest < Minitest::Test\n{more}  \
         def test_two\n    assert_equal 2, Records.count('a,b')\n  end\nend\n"
    )
}

fn with_rspec(more: &[(&str, &str)]) -> Desk {
    let (source, spec) = (source(BUG), spec(""));
    let own = [(".rspec", "--order random --fail-fast\n"), (SOURCE, &*source), (SPEC, &*spec)];
    Desk::with(&[&own, more].concat())
}

fn with_minitest(more: &[(&str, &str)]) -> Desk {
    let (source, test) = (source(BUG), test(""));
    Desk::with(&[&[("Rakefile", ""), (SOURCE, &*source), (TEST, &*test)], more].concat())
}

fn bundled(desk: Desk) -> Desk {
    let locked = desk.program("bundle").args(["lock", "--local"]).output().unwrap();
    assert!(locked.status.success(), "{locked:?}");
    desk.commit();
    desk
}

/// The results of the old tests on the old source, beside a change that fixes nothing.
fn results_before(desk: &Desk) -> Vec<String> {
    results(verify(desk, &[("README.md", "Records\n")], &[]).events("check_finished")[0])
}

#[test]
fn rspec_is_found_and_shows_a_fix_beside_an_old_failure() {
    require!("rspec", "bundle");
    let old_failure = ("spec/old_spec.rb", "RSpec.describe('Old') { it('fails') { raise } }\n");
    let desk = bundled(with_rspec(&[old_failure, ("Gemfile", "gem 'rspec'\n")]));
    let edits = [(SOURCE, &*source(FIX)), (SPEC, &*spec(BLANK_SPEC))];
    verifies_in_each_tier(&desk, &edits, "rspec", "Records > counts a blank");
}

#[test]
fn minitest_is_found_with_and_without_bundler() {
    require!("ruby", "rake", "bundle");
    let rakefile =
        "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n";
    let bundle = [("Rakefile", rakefile), ("Gemfile", "gem 'minitest'\ngem 'rake'\n")];
    let edits = [(SOURCE, &*source(FIX)), (TEST, &*test(BLANK_TEST))];
    for desk in [with_minitest(&[]), bundled(with_minitest(&bundle))] {
        verifies_in_each_tier(&desk, &edits, "minitest", "RecordsTest#test_blank");
    }
}

#[test]
fn rspec_reports_each_outcome_and_nothing_of_a_runner_that_a_test_starts() {
    require!("sandbox", "rspec");
    let kinds = r#"RSpec.describe 'Kinds' do
  it('prints "bad" bytes') { raise "\xff é" }
  it { expect(1).to eq 1 }
  it { expect(1).to eq 2 }
  xit('is skipped') {}
  it('is pending') { pending; raise }
  it('starts rspec') { expect(system('rspec', 'spec/records_spec.rb')).to be true }
  it('sees no hook') { expect(ENV.values.grep(/patch_desk|preload/)).to be_empty }
end
"#;
    let desk = with_rspec(&[("spec/k_spec.rb", kinds), ("spec/b_spec.rb", "def (\n")]);
    let expected = [
        "error spec/b_spec.rb",
        "expected-failure spec/k_spec.rb::Kinds > is pending",
        "skipped spec/k_spec.rb::Kinds > is skipped",
        "failed spec/k_spec.rb::Kinds > prints \"bad\" bytes",
        "passed spec/k_spec.rb::Kinds > sees no hook",
        "passed spec/k_spec.rb::Kinds > starts rspec",
        "passed spec/k_spec.rb::Kinds > untitled",
        "failed spec/k_spec.rb::Kinds > untitled #2",
        "passed spec/records_spec.rb::Records > counts two",
    ];
    assert_eq!(results_before(&desk), expected);
}

#[test]
fn minitest_reports_each_outcome_without_the_numbers_of_its_specs() {
    require!("sandbox", "ruby");
    let kinds = "describe 'Kinds' do\n  it('raises') { raise }\n  it('skips') { skip }\n  \
                 it('forks') { Process.wait(fork { exit! }) }\nend\n";
    let expected = [
        "passed Kinds::test_forks",
        "failed Kinds::test_raises",
        "skipped Kinds::test_skips",
        "passed RecordsTest::test_two",
    ];
    assert_eq!(results_before(&with_minitest(&[("test/test_kinds.rb", kinds)])), expected);
}

#[test]
fn a_spec_that_is_set_aside_or_cut_short_is_not_verified() {
    require!("sandbox", "rspec");
    let focus = "RSpec.configure { |config| config.filter_run_when_matching :focus }\n";
    let desk = with_rspec(&[("spec/focus_spec.rb", focus)]);
    let fixed = spec(BLANK_SPEC);
    for (edited, kind) in [
        (fixed.replace("it('counts two')", "xit('counts two')"), "test-skipped"),
        (fixed.replace("it('counts a blank')", "fit('counts a blank')"), "test-removed"),
    ] {
        let ran = verify(&desk, &[(SOURCE, &source(FIX)), (SPEC, &edited)], &[]).is("needs-review");
        assert!(ran.findings().contains(&kind), "{}", ran.last());
    }
    let exits = source(&format!("exit 0 if line.empty?\n    {BUG}"));
    let ran = verify(&desk, &[(SOURCE, &exits), (SPEC, &fixed)], &[]).is("failed");
    mentions(headline(&ran), "rspec ended before it had reported on every test");
}

#[test]
fn source_that_stops_minitest_is_not_verified() {
    require!("sandbox", "ruby");
    let desk = with_minitest(&[]);
    for (stop, reason) in [("exit! 0", "ended before"), ("raise Interrupt", "was stopped early")] {
        let stops = source(&format!("{stop} if line.empty?\n    {BUG}"));
        let ran = verify(&desk, &[(SOURCE, &stops), (TEST, &test(BLANK_TEST))], &[]).is("failed");
        mentions(headline(&ran), reason);
    }
}

#[test]
fn a_test_that_only_misses_a_new_name_shows_no_fix() {
    require!("sandbox", "ruby");
    let desk = with_minitest(&[]);
    let added = source(BUG) + "module Records\n  LIMIT = 3\n  def self.width\n    3\n  end\nend\n";
    for (new, cause) in [
        ("  def test_new\n    assert_equal 3, Records.width\n  end\n", "the attribute `width`"),
        ("  def test_new\n    assert_equal 3, Records::LIMIT\n  end\n", "the name `LIMIT`"),
        (
            "  MOST = Records::LIMIT\n  def test_new\n    assert_equal 3, MOST\n  end\n",
            "import error",
        ),
    ] {
        let ran = verify(&desk, &[(SOURCE, &added), (TEST, &test(new))], AS_FIX).is("needs-review");
        assert_eq!(ran.findings(), ["reproduced-by-error"]);
        mentions(headline(&ran), cause);
    }
}

#[test]
fn a_gem_that_is_not_installed_stops_the_run_and_is_named() {
    require!("sandbox", "rspec");
    let desk = with_rspec(&[("Gemfile", "gem 'absent_gem'\n"), (SPEC, "require 'absent_gem'\n")]);
    let ran = verify(&desk, &[(SOURCE, &source(FIX))], &[]);
    assert_eq!(ran.code, 2);
    mentions(ran.last().to_string(), "`absent_gem` is not installed");
}

#[test]
fn the_hook_is_found_in_a_folder_with_a_space() {
    require!("sandbox", "rspec");
    let desk = with_rspec(&[]);
    desk.write(SOURCE, source(FIX));
    desk.write(SPEC, spec(BLANK_SPEC));
    let spaced = desk.root.join("my desk");
    std::fs::create_dir(&spaced).unwrap();
    let mut command = desk.command(&["--json", "verify"]);
    let ran = Running::spawn(command.env("PATCH_DESK_HOME", &spaced).env("TMPDIR", &spaced));
    assert_eq!(proved_by(&ran.finish().is("verified")).0, "rspec");
}
