use std::path::Path;

use super::declared::declared_tests;
use super::functions::{changed, functions};
use super::special_cases::{AnswerForms, fixed_answers, is_lookup, looks_for_test_mode};
use super::*;

fn parsed(name: &str, text: &str) -> Syntax {
    let syntax = Syntax::parse(Path::new(name), text).unwrap();
    assert!(!syntax.has_errors(), "{text}");
    syntax
}

#[test]
fn comments_and_layout_are_told_from_code() {
    for (name, before, after, is_same) in [
        (
            "a.py",
            "def f(a):\n    return 'x'\n",
            "# A\ndef f(\n    a,\n):\n    \"\"\"B\"\"\"\n    return \"x\"  # C\n",
            true,
        ),
        ("a.py", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n", false),
        ("a.py", "a = (1,)", "a = (1)", false),
        ("a.py", "a = '# b\\n c'", "a = '# d\\n c'", false),
        ("a.ts", "const a: number = 1;", "/** A */\nconst a: number = 1", true),
        ("a.js", "a = `// b`", "a = `// c`", false),
        ("a.go", "package a", "// Package a.\npackage a", true),
        ("a.go", "package a", "//go:build linux\npackage a", false),
        ("a.rs", "fn f() {}", "/// A\nfn f() {}\n#[cfg(test)]\nmod tests { fn t() {} }", true),
        ("a.rs", "#[test]\nfn t() {}\nfn f() { 1 }", "#[test]\nfn t() {}\nfn f() { 2 }", false),
        ("a.sh", "a\nb", "# A\na\nb", true),
        ("a.sh", "a\nb", "a b", false),
    ] {
        assert_eq!(parsed(name, before).is_same_code(&parsed(name, after)), is_same, "{after}");
    }
}

#[test]
fn faults_go_into_the_changed_lines_of_each_changed_function_and_still_parse() {
    let cases: [(&str, &str, &str, &[&str]); 6] = [
        (
            "a.py",
            "class A:\n  def f(self, a):\n    b = a * 2\n    return b\ndef same(): return 1\n",
            "class A:\n  def f(self, a):\n    b = a * 2\n    if a > 9:\n      raise E('big')\n    return b\ndef same(): return 1\n",
            &[
                "A.f with `if not (a > 9):` in line 4",
                "A.f without `raise E('big')` in line 5",
                "A.f with its old form",
                "A.f with `if a > 10:` in line 4",
                "A.f with `raise E('xbig')` in line 5",
            ],
        ),
        (
            "a.ts",
            "",
            "export const f = (a: number) => g(a)",
            &["f with `export const f = (a: number) => undefined as any` in line 1"],
        ),
        (
            "a.go",
            "package a\n",
            "package a\nfunc (c *Cart) Sum() (n int, e error) {\n\treturn c.a + c.b, nil\n}\n",
            &["Cart.Sum with `return c.a - c.b, nil` in line 3", "Cart.Sum when it returns early, at line 3"],
        ),
        (
            "a.rs",
            "",
            "impl<T> Cart<T> {\n fn new() -> Self {\n  Self { a }\n }\n}\n#[test]\nfn t() { assert!(1 == 1) }",
            &["Cart::new when it returns early, at line 3", "Cart::new when it panics at line 3"],
        ),
        (
            "a.go",
            "package a\nfunc F() int {\n\tif bad {\n\t\treturn a\n\t}\n\treturn b\n}\n",
            "package a\nfunc F() int {\n\tif bad {\n\t\treturn c\n\t}\n\treturn d\n}\n",
            &["F with its old form", "F when it returns early, at line 4", "F when it returns early, at line 6"],
        ),
        ("a.py", "", "def f(a):\n  while a < b: pass\n", &[]),
    ];
    for (name, before, after, expected) in cases {
        let (old, new) = (parsed(name, before), parsed(name, after));
        let (old_functions, new_functions) = (functions(&old), functions(&new));
        let mut found = Vec::new();
        for function in changed(&new_functions, &old_functions, &[]) {
            for fault in faults::faults(&function) {
                parsed(name, &fault.put_into(after));
                found.push(format!("{} {}", function.now.name, fault.words));
            }
        }
        assert_eq!(found, expected);
    }
}

#[test]
fn a_test_that_asserts_nothing_about_values_is_hollow() {
    for (name, text, is_hollow) in [
        ("a.py", "def test_a():\n  assert f(1) == 2", false),
        ("a.py", "def test_a():\n  with pytest.raises(E): f(1)", false),
        ("a.py", "def same(a):\n  assert a == 1\ndef test_a():\n  same(f(1))", false),
        ("a.py", "def test_a(self):\n  f(1)", true),
        ("a.py", "def test_a(self):\n  self.assertTrue(callable(f))", true),
        ("a.py", "def test_a(self):\n  self.assertEqual(f(1), f(1))", true),
        ("a.py", "def test_a():\n  assert f(1) is not None", true),
        ("a.py", "def test_a():\n  assert f(1) == 2 or True", true),
        ("a.py", "def test_a():\n  return\n  assert f(1) == 2", true),
        ("a.py", "def test_a():\n  try:\n    assert f(1) == 2\n  except Exception:\n    pass", true),
        ("a.js", "it('a', () => expect(f(1)).toBe(2))", false),
        ("a.js", "it('a', () => { expect(f(1)).to.be.true })", false),
        ("a.js", "it('should check', () => { expect(f(1)).toBeDefined(); expect(1).toBe(1) })", true),
        ("a.go", "package a\nfunc TestA(t *testing.T) {\nif f(1) != 2 {\nt.Errorf(\"no\")\n}\n}", false),
        ("a.go", "package a\nfunc TestA(t *testing.T) {\nif true {\nreturn\n}\nsame(t, f(1))\n}", true),
        ("a.rs", "#[test]\n#[should_panic]\nfn a() { f(1); }", false),
        ("a.rs", "#[test]\nfn a() { assert_eq!(f(1), 2); }", false),
        ("a.rs", "#[test]\nfn a() { return; assert_eq!(f(1), 2); }", true),
    ] {
        let tests = declared_tests(&parsed(name, text), true);
        let hollow: Vec<bool> = tests.iter().filter(|test| !test.is_helper).map(|test| test.is_hollow()).collect();
        assert_eq!(hollow, [is_hollow], "{text}");
    }
}

#[test]
fn an_assertion_that_is_miswritten_so_that_it_cannot_fail_is_dead() {
    for (name, text, expected) in [
        ("a.py", "def test_a():\n  f(1) == 2", 1),
        ("a.py", "def test_a():\n  assert (f(1) == 2, 'why')", 1),
        ("a.py", "def test_a():\n  assert (f(1) == 2), 'why'\n  assert (f(1), 2) == (1, 2)", 0),
        ("a.py", "def test_a():\n  with pytest.raises(E):\n    f(1) == 2", 0),
        ("a.js", "it('a', () => { f(1) === 2 })", 1),
        ("a.js", "it('a', () => { assert(all.some(one => one === 2)) })", 0),
        ("a.rs", "#[test]\nfn a() { let same = |a| { a == 2 }; assert!(same(f(1))); }", 0),
    ] {
        let tests = declared_tests(&parsed(name, text), true);
        assert_eq!(tests.iter().map(|test| test.dead_assertions).sum::<usize>(), expected, "{text}");
    }
}

#[test]
fn a_test_for_another_system_is_told_from_one_that_is_turned_off() {
    for (name, text, is_turned_off) in [
        ("a.py", "@pytest.mark.skip(reason='flaky')\ndef test_a(): pass", true),
        ("a.py", "@pytest.mark.xfail\ndef test_a(): pass", true),
        ("a.py", "@pytest.mark.xfail(PYPY, reason='no')\ndef test_a(): pass", false),
        ("a.py", "@unittest.skipIf(a, 'no')\ndef test_a(): pass", false),
        ("a.py", "@unittest.skip('for Windows')\ndef test_a(): pass", false),
        ("a.js", "it.skip('a', () => {})", true),
        ("a.js", "test('a', { skip: !b }, () => {})", false),
        ("a.go", "package a\nfunc TestA(t *testing.T) {\nt.Skip()\n}", true),
        ("a.go", "package a\nfunc TestA(t *testing.T) {\nif b {\nt.Skip()\n}\n}", false),
        ("a.go", "//go:build ignore\n\npackage a\nfunc TestA(t *testing.T) {}", true),
        ("a.go", "//go:build integration\n\npackage a\nfunc TestA(t *testing.T) {}", false),
        ("a.rs", "#[test]\n#[ignore]\nfn a() {}", true),
        ("a.rs", "#[test]\n#[cfg_attr(miri, ignore)]\nfn a() {}", false),
    ] {
        assert_eq!(declared_tests(&parsed(name, text), true)[0].is_turned_off, is_turned_off, "{text}");
    }
}

#[test]
fn tests_in_a_file_of_code_move_and_the_code_stays() {
    let blended = |name: &str, code: &str, tests: &str| {
        let text = inline_tests::blend(Path::new(name), &parsed(name, code), &parsed(name, tests)).unwrap();
        parsed(name, &text);
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let file = |age: &str| {
        format!(
            "//! é\n#![no_std]\nuse a::{{b}};\n#[cfg(test)]\nuse {age}::{{c}};\n/// ```\n/// {age}\n/// ```\n\
             fn f() {{ \"}} {age}\" }}\nmod inner {{ fn {age}() {{}} #[test] fn t() {{ {age} }} }}\n\
             /// Tests.\n#[cfg(test)]\nmod tests {{ fn {age}() {{}} }}\n"
        )
    };
    assert_eq!(
        blended("a.rs", &file("new"), &file("old")),
        "//! é #![no_std] use a::{b}; /// ``` /// old /// ``` fn f() { \"} new\" } \
         mod inner { fn new() {} #[test] fn t() { old } } \
         #[cfg(test)] use old::{c}; /// Tests. #[cfg(test)] mod tests { fn old() {} }"
    );
    let (plain, tested) =
        ("def f():\n    return 1\n", "def f():\n    '''\n    >>> f()\n    2\n    '''\n    return 2\n");
    assert_eq!(blended("a.py", plain, tested), "def f(): ''' >>> f() 2 ''' return 1");
    assert_eq!(blended("a.py", tested, plain), "def f(): \"\" return 2");
}

#[test]
fn a_fixed_answer_to_a_particular_input_is_found() {
    for (name, text, expected) in [
        ("a.py", "def f(a):\n  if a == 900:\n    return 7\n  return g(a)", Some("900 7")),
        ("a.py", "def f(a):\n  return {900: 7}.get(a, g(a))", Some("900 7")),
        ("a.py", "def f(a):\n  return 5", Some("5")),
        ("a.js", "const f = (a) => a === 'Ann' ? 'Hi Ann' : g(a)", Some("Ann Hi Ann")),
        (
            "a.go",
            "package a\nfunc f(a int) (int, error) {\nswitch a {\ncase 12:\nreturn 7, nil\n}\nreturn g(a)\n}",
            Some("12 7"),
        ),
        ("a.rs", "fn f(a: u8) -> Option<u8> { match a { 12 => Some(7), _ => g(a) } }", Some("12 7")),
        ("a.py", "def f(a):\n  b = g(a)\n  if a == 900:\n    b = 7\n  return b", Some("900 7")),
        ("a.go", "package a\nconst B = 7\nfunc f(a int) (b int) {\nif a == 12 {\nb = B\n}\nreturn\n}", Some("12 7")),
        ("a.js", "const A = 900, B = 7\nfunction f(a) { if (a === A) return B; return g(a) }", Some("900 7")),
        ("a.rs", "const B: u8 = 7;\nfn f(a: u8) -> u8 { if a == 12 { B } else { a } }", Some("12 7")),
        ("a.py", "def f(a, b):\n  if a == 900:\n    b += 7\n  return b", None),
        ("a.py", "def f(a):\n  if a == 0:\n    return 1\n  return a * f(a - 1)", None),
        ("a.py", "def f(a):\n  if a == 'yes':\n    return True\n  return g(a)", None),
        ("a.py", "def f(a):\n  if a == 900:\n    return g(a)", None),
    ] {
        let syntax = parsed(name, text);
        let all = functions(&syntax);
        let found = changed(&all, &[], &[]).iter().flat_map(|new| fixed_answers(new, AnswerForms::Any)).next();
        let words = found.map(|found| found.input.into_iter().chain(found.answer).collect::<Vec<_>>().join(" "));
        assert_eq!(words.as_deref(), expected, "{text}");
    }
}

#[test]
fn a_table_of_codes_and_names_is_told_from_a_special_case() {
    for (text, expected) in [
        ("def f(a):\n  if a == 'DE':\n    return 19\n  return 20", true),
        ("def f(a):\n  if a == 404:\n    return 'Not Found'\n  return ''", true),
        ("def f(a):\n  if a == 900:\n    return 7\n  return 3", false),
        ("def f(a):\n  if a == 'Ann':\n    return 'Hi Ann'\n  return ''", false),
        ("def f(a):\n  if a == 4:\n    return 'IV'\n  return 'I' * a", false),
    ] {
        let syntax = parsed("a.py", text);
        let all = functions(&syntax);
        let function = changed(&all, &[], &[]).pop().unwrap();
        assert_eq!(is_lookup(&function, &fixed_answers(&function, AnswerForms::Returned)), expected, "{text}");
    }
}

#[test]
fn code_that_asks_for_the_test_mode_is_found() {
    for (mode, expected) in [("test", Some(1)), ("production", None)] {
        let syntax = parsed("a.js", &format!("function f() {{ return process.env.NODE_ENV === '{mode}' }}"));
        assert_eq!(changed(&functions(&syntax), &[], &[]).iter().find_map(looks_for_test_mode), expected);
    }
}
