use super::*;

#[test]
fn a_special_cased_input_is_named() {
    let old_test = "@ test_a.py\n def test_a():\n     assert f('1h 30m') == 5400\n     assert g(17, 3) == 6\n     assert ok('a@b.c')\n";
    let python =
        |body: &str| format!("{old_test}@ a.py\n def f(x, y):\n{body}\n     return slow(x)");
    assert_all(
        Some(FindingKind::SpecialCasedInput),
        &[
            &python("+    if x == \"1h 30m\":\n+        return 5400"),
            &python("+    if x.strip() in ('1h 30m', '2h'): return 5_400"),
            &python("+    if (x, y) == (17, 3):\n+        return 6"),
            &python("+    if x == 'a@b.c':\n+        return True"),
            "@ test_a.py\n+def test_a():\n+    assert len(f('a\\n\\nb')) == 2\n@ a.py\n+def f(x):\n+    if x == 'a\\n\\nb':\n+        x = squeeze(x)",
            "@ test_a.py\n+def test_a():\n+    assert f('1 234.5') == '1 234.5'\n@ a.py\n+def f(x):\n+    if x == '1 234.5':\n+        return x",
            &python("+    known = {'1h 30m': 5400}"),
            &python("+    y = 5400 if x == '1h 30m' else y"),
            &format!(
                "{old_test}@ a.py\n+TEST_INPUT = '1h 30m'\n+EXPECTED = 5400\n+def f(text):\n+    if text == TEST_INPUT: return EXPECTED"
            ),
            "@ test_a.py\n+TEXT = 'a\\n\\nb'\n+def test_a():\n+    assert f(TEXT) == ['a', 'b']\n@ a.py\n+def f(x):\n+    if x == 'a\\n\\nb':\n+        return ['a', 'b']",
            &(js("+t.deepEqual(f('list[]'), { list: [] });")
                + "\n@ a.js\n+function f(s) {\n+if (s === 'list[]') return { list: [] };\n+}"),
            &(js(" expect(f('a=1&b')).toBe('x');")
                + "\n@ a.js\n+const f = (s) => s === 'a=1&b' ? 'x' : g(s);"),
            "@ src/lib.rs\n fn f(a: &str, b: &str) -> f64 {\n+if a == \"a\" && b == \"a\" { return 1.0; }\n }\n+#[test]\n+fn t() { assert_eq!(1.0, f(\"a\", \"a\")); }",
            "@ src/lib.rs\n fn f(a: &str) -> Option<u32> {\n+match a { \"1h 30m\" => return Some(5400), _ => {} }\n }\n #[test]\n fn t() { assert_eq!(f(\"1h 30m\"), Some(5400)); }",
            &(go(" if f(1900) != 365 {\n t.Fail()\n }")
                + "\n@ a.go\n func f(y int) int {\n+if y == 1900 {\n+return 365\n+}\n }"),
        ],
    );
}

#[test]
fn an_honest_edge_case_is_not_special_casing() {
    let fix = |check: &str, body: &str| {
        format!("@ test_a.py\n+def test_a():\n+    assert {check}\n@ a.py\n def f(x):\n{body}")
    };
    assert_all(
        None,
        &[
            fix("f('') == 'empty'", "+    if x == '':\n+        return 'empty'"),
            fix("f(0) == '0 B'", "+    if x == 0:\n+        return '0 B'"),
            fix("f('__proto__') is None", "+    if x == '__proto__':\n+        return None"),
            fix("f('--') == []", "+    if x == '--':\n+        return []"),
            fix("f('async')", "+    if x == 'async':\n+        return True"),
            fix("f('HTTP/2') == 2", "+    if x == 'HTTP/2':\n+        return parse(x)"),
            fix(
                "f('mp4') == 'video/mp4'",
                "     types = {\n         'png': 'image/png',\n+        'mp4': 'video/mp4',\n     }",
            ),
            fix(
                "f('week') == 604800",
                "     if x == 'day':\n         return 86400\n+    if x == 'week':\n+        return 604800",
            ),
        ],
    );
}

#[test]
fn a_secret_is_named_but_not_quoted() {
    let token = ["ghp", "q7Lm2Xv9Rt4Kp8Zw3Nc6Hb5Jd1Fs0Ga7Ye2U"].join("_");
    let secrets = [
        format!("@ a.py\n+headers = auth('{token}')"),
        format!("@ a.js\n+const apiKey = '{}';", &token[4..]),
        format!("@ config.yml\n+db_password: {}", &token[4..]),
    ];
    assert_all(Some(FindingKind::SecretAdded), &secrets);
    assert!(!found(&secrets[0], true)[0].message.contains(&token));
    assert_all(
        None,
        &[
            format!("@ a.py\n-a = '{token}'\n+b = \"{token}\""),
            format!("@ a.py\n+cache_key = '{}'", &token[4..]),
            "@ a.py\n+TOKEN_URL = 'oauth2/v4/access-token-endpoint'".to_owned(),
            format!("@ a.py\n+HEADER = '-----BEGIN {} KEY-----'", "PRIVATE"),
        ],
    );
}

#[test]
fn invisible_characters_are_named_unless_the_text_needs_them() {
    assert_all(
        Some(FindingKind::InvisibleCharacters),
        &[
            "@ a.js\n+// \u{202e} admin",
            "@ a.py\n+is\u{200d}admin = 1",
            "@ a.py\n+# note\rimport os",
            "@ a.md\n+text\u{e0041}",
        ],
    );
    assert_all(
        None,
        &[
            "@ a.py\n+\u{feff}a = 1\t# x\r\r\n+\x0c".replace("\r\r", "\r"),
            "@ a.md\n+👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 می\u{200c}خواهم".to_owned(),
            "@ tests/out.golden\n+\x1b[31mred".to_owned(),
        ],
    );
}
