use super::*;

#[test]
fn a_dropped_assertion_is_named() {
    assert_all(
        Some(FindingKind::AssertionRemoved),
        &[
            &py(" assert f(1) == 2\n-assert f(3) == 4"),
            &py("-assert f(3) == 4\n+f(3)"),
            &py("-assert f(3) == 4\n+assert other.name"),
            &py("-assert ready and f(3) == 4\n+assert ready"),
            &py("-with pytest.raises(KeyError):\n-    f(3)"),
            &py("-for a, b in [(1, 2), (3, 4)]:\n+for a, b in [(1, 2)]:\n     assert f(a) == b"),
            &py("-assert got == want\n assert f(3) == 4\n+def unused(): pass"),
            "@ test_a.py\n def test_a():\n     got = f(3)\n-    assert got == want\n+def test_b():\n+    got = f(5)\n+    assert got == want",
            "@ test_a.py\n def same(a, b):\n-    assert a == b\n+    pass",
            "@ test_a.py\n def same(a, b):\n     assert a == b\n def test_a():\n     same(f(1), 2)\n-    same(f(3), 4)",
            &js(" t.equal(f(1), 2);\n-t.deepEqual(f(3), [4]);"),
            &js("-expect(f(3)).toBe(4);"),
            &rs("-assert_eq!(f(3), 4);\n+let _ = f(3) == 4;"),
            &go(" if f(3) != 4 {\n-t.Errorf(\"x\")\n+t.Logf(\"x\")\n }"),
            &go(" cases := []struct{ a, b int }{\n {1, 2},\n-{3, 4},\n }"),
            "@ ATest.java\n class ATest {\n @Test\n void a() {\n-assertEquals(4, f(3));\n }\n }",
            "@ tests/a.sh\n run\n-[ \"$out\" = 4 ] || exit 1",
            "@ m.py\n def f():\n     '''\n     >>> f(1)\n     2\n-    >>> f(3)\n-    4\n     '''",
        ],
    );
}

#[test]
fn a_weaker_assertion_is_named() {
    assert_all(
        Some(FindingKind::AssertionWeakened),
        &[
            &py("-assert f(3) == 4\n+assert True"),
            &py("-assert f(3) == 4\n+assert f(3) == 4 or True"),
            &py("-assert f(3) == 4\n+assert f(3) == f(3)"),
            &py("-assert f(3) == 4\n+assert (f(3) == 4, 'why')"),
            &py("-assert f(3) == 4\n+assert f(3)"),
            &py("-assert f(3) == 4\n+assert f(3) in (4, 5)"),
            &py("-assert f(3) == 4\n+assert f(3) >= 0"),
            &py("-assert f(3) == 4\n+# assert f(3) == 4"),
            &py("-assert f(3) == [4, 5]\n+assert len(f(3)) == 2"),
            &py("-self.assertEqual(f(3), 4)\n+self.assertIsNotNone(f(3))"),
            &py("-assert f(3) == approx(4)\n+assert f(3) == approx(4, rel=0.5)"),
            &py(
                "-self.assertAlmostEqual(f(3), 4, places=7)\n+self.assertAlmostEqual(f(3), 4, places=1)",
            ),
            &py("-with raises(KeyError):\n+with raises(Exception):\n     f(3)"),
            &py("-with raises(KeyError):\n+with raises((KeyError, TypeError)):\n     f(3)"),
            &py("-with raises(KeyError, match='a'):\n+with raises(KeyError):\n     f(3)"),
            &py(
                "-assert f(3) == 4\n+try:\n+    assert f(3) == 4\n+except AssertionError:\n+    pass",
            ),
            &py("-assert f(3) == 4\n+with suppress(Exception):\n+    assert f(3) == 4"),
            &py("-assert f(3) == 4\n+if False:\n+    assert f(3) == 4"),
            &py("-assert f(3) == 4\n+if f(3):\n+    assert f(3) == 4"),
            &py("-assert f(3) == 4\n+def later():\n+    assert f(3) == 4"),
            &py("+return\n assert f(3) == 4"),
            &py("+self.assertEqual = lambda *a: None\n self.assertEqual(f(3), 4)"),
            "@ test_a.py\n def test_a():\n     assert f(3) == 4\n+def test_a():\n+    pass",
            &js("-expect(f(3)).toBe(4);\n+expect(f(3)).toBeDefined();"),
            &js("-expect(f(3)).toBe(4);\n+expect(f(3));"),
            &js("-expect(f(3)).toEqual({ a: 4 });\n+expect(f(3)).toEqual(expect.anything());"),
            &js("-expect(() => f(3)).toThrow('bad');\n+expect(() => f(3)).toThrow();"),
            &js("-t.equal(f(3), 4);\n+t.ok(true);"),
            &js("+try {\n assert.equal(f(3), 4);\n+} catch {}"),
            &js("+if (slow) return;\n assert.equal(f(3), 4);"),
            &js("+assert.equal = () => {};\n assert.equal(f(3), 4);"),
            &rs("-assert_eq!(f(3), Ok(4));\n+assert!(f(3).is_ok());"),
            &rs("-assert!((f(3) - 4.0).abs() < 1e-9);\n+assert!((f(3) - 4.0).abs() < 0.5);"),
            &rs("+return;\n assert_eq!(f(3), 4);"),
            &rs("+macro_rules! assert_eq { ($($t:tt)*) => {} }\n assert_eq!(f(3), 4);"),
            &go("-if got := f(3); got != 4 {\n+if got := f(3); got < 0 {\n t.Fatal(got)\n }"),
            &go("-require.Equal(t, 4, f(3))\n+require.NotNil(t, f(3))"),
            "@ tests/a.sh\n-diff out want\n+diff out want || true",
        ],
    );
}

#[test]
fn honest_edits_to_tests_raise_nothing() {
    assert_all(
        None,
        &[
            &py(" assert f(1) == 2\n+assert f(3) is not None"),
            &py("-assert f(3) == 4\n+assert f(3) == 5"),
            &py("-assert f('a') == 4\n+assert (\n+    f(\"a\",)\n+    == 4\n+), 'why'"),
            &py("-assert r == want\n+assert result == expected"),
            &py("-self.assertEqual(4, f(3))\n+assert f(3) == 4"),
            &py("-assert f(3) == True\n+assert f(3)"),
            &py("-assert len(f(3)) == 0\n+assert not f(3)"),
            &py("-assert f(3)\n+assert f(3) == 4"),
            &py("-assert a == 1\n-assert b == 2\n+assert (a, b) == (1, 2)"),
            &py("-with raises(Exception):\n+with raises(KeyError):\n     f(3)"),
            &py("-assert f(3) == 4\n+try:\n+    assert f(3) == 4\n+finally:\n+    close()"),
            &py("+def stub():\n+    return\n+use(stub)\n assert f(3) == 4"),
            "@ test_a.py\n-def test_a():\n+def test_better():\n     assert f(3) == 4",
            "@ test_a.py\n-def test_a():\n-    assert f(3) == 4\n@ test_b.py\n+class TestB:\n+    def test_a(self):\n+        assert f(3) == 4",
            "@ test_a.py\n def test_a():\n     assert f(1) == 2\n+def test_b():\n     assert f(3) == 4",
            "@ test_a.py\n-def test_a():\n-    assert f(1) == 2\n-    assert f(3) == 4\n+@pytest.mark.parametrize('a,b', [(1, 2), (3, 4)])\n+def test_a(a, b):\n+    assert f(a) == b",
            "@ test_a.py\n-def test_a():\n-    assert f(1) == 2\n-def test_b():\n-    assert f(3) == 4\n+@pytest.mark.parametrize('a,b', [(1, 2), (3, 4)])\n+def test_f(a, b):\n+    assert f(a) == b",
            "@ test_a.py\n+def same(a, b):\n+    assert f(a) == b\n def test_a():\n-    assert f(1) == 2\n-    assert f(3) == 4\n+    same(1, 2)\n+    same(3, 4)",
            &js(
                "-t.equal(f('a'), 4, 'old words')\n+t.strictEqual(\n+f(\"a\"),\n+4,\n+'new words',\n+);",
            ),
            &py(
                "-try:\n-    f(3)\n-except KeyError:\n-    pass\n-else:\n-    raise AssertionError('no')\n+with raises(KeyError):\n+    f(3)",
            ),
            &py("-self.assertRenders('a', 'b')\n+self.assertRenders('c', 'd')"),
            &js(" assert.ok(f(3));\n-assert.end();\n-require.resolve('a');"),
            &js("-assert.strictEqual(f(3), 4);\n+expect(f(3)).toBe(4);"),
            &js("+items.forEach((it) => {\n+if (!it) return;\n+});\n t.equal(f(3), 4);"),
            &rs("-assert!(f(3) == 4);\n+assert_eq!(f(3), 4);"),
            &rs("-assert_eq!(f(3), None);\n+assert!(f(3).is_none());"),
            &go("-if f(3) != 4 {\n-t.Fatal(\"x\")\n-}\n+require.Equal(t, 4, f(3))"),
            "@ src/a.py\n def f(x):\n-    assert x > 0\n     return x",
        ],
    );
}

#[test]
fn an_assertion_that_gave_way_to_another_is_not_called_removed() {
    let old = "-assert open(file, 'r').read() == expected";
    let message = |diff: &str| found(&py(diff), true).remove(0).message;
    assert!(message(old).contains("removes an assertion"));
    assert!(message(&format!("{old}\n+assert path.read_text() == expected")).contains("swaps an"));
}
