//! Files that are malformed, half-written, oddly saved, or no files at all.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::SystemTime;

use serde_json::json;

use super::{Vault, action, request};

#[test]
fn one_poll_rejects_what_is_malformed_and_fires_the_rest() {
    let vault = Vault::with("");
    let low = |id: &str| action(id, "low", json!(1));
    let with = |id: &str, member: &str| low(id).replacen('{', &format!("{{{member},"), 1);
    let nested = |depth: usize| format!(r#""x":{}{}"#, "[".repeat(depth), "]".repeat(depth));
    let cases = [
        ("prose.json", "not json".to_owned(), "not a JSON object"),
        ("syntax.json", "{ not json".to_owned(), "not valid JSON"),
        ("short.json", r#"{"id":"short"}"#.to_owned(), "missing key `type`"),
        ("other.json", low("../x"), "must be the file's name"),
        ("twice.json", with("twice", r#""type":"high""#), "duplicate"),
        ("slip.json", with("slip", r#""requiresHuman":true"#), "Did you mean"),
        ("word.json", with("word", r#""requires_human":"yes""#), "boolean"),
        ("later.json", with("later", r#""format":2"#), "update Patch Desk"),
        ("deep.json", with("deep", &nested(40)), "nested"),
        ("deeper.json", with("deeper", &nested(100_000)), "recursion limit"),
        ("huge.json", action("huge", "low", json!("x".repeat(1 << 20))), "larger than"),
        ("nul.json", low("nul") + "\0", "not UTF-8"),
        ("new\nline.json", low("new\nline"), "hidden characters"),
        ("note.md", "Get me a server".to_owned(), "`## What`"),
        ("bare.md", request(""), "nothing under"),
    ];
    cases.iter().for_each(|(name, text, _)| vault.put(&format!("pending/{name}"), text));
    let pending = vault.dir.join("pending");
    let outside = vault.desk.file("link.json", low("link"));
    symlink(&outside, pending.join("link.json")).unwrap();
    fs::create_dir(pending.join("folder.json")).unwrap();
    let made = vault.desk.program("mkfifo").arg(pending.join("pipe.json")).status().unwrap();
    assert!(made.success());
    vault.file("z", "low", json!(1));
    vault.poll();
    assert_eq!(vault.fired(), ["z 1"]);
    cases.iter().for_each(|(name, _, why)| vault.was_rejected(name, why));
    for name in ["link.json", "folder.json", "pipe.json"] {
        vault.was_rejected(name, "not a regular file");
    }

    vault.file("syntax", "low", json!("mended"));
    vault.poll();
    assert_eq!(vault.names("fired"), ["syntax.json", "z.json"]);
}

#[test]
fn a_code_fence_or_a_comment_is_named_with_its_fix_and_the_poll_exits_2() {
    let vault = Vault::with("");
    let low = action("a", "low", json!(1));
    let cases = [
        ("a.json", format!("```json\n{low}\n```\n"), "line 1 is a Markdown code fence; save only"),
        ("a.json", format!("Here it is:\n\n~~~\n{low}\n~~~"), "line 3 is a Markdown code fence"),
        ("a.json", format!("// Publish\n{low}"), "line 1 has a comment"),
        ("a.json", format!("{low}\n# done\n"), "line 2 has a comment"),
        ("a.json", low.replacen(',', ", /* why */", 1), "remove it"),
        ("a.json", low.replacen(',', " // which\n,", 1), "line 1 has a comment"),
        ("a.md", format!("```markdown\n{}```\n", request("- db\n")), "line 1 is a Markdown"),
    ];
    for (name, text, cause) in cases {
        vault.put(&format!("pending/{name}"), &text);
        for command in [&["vault", "approve", "a"][..], &["vault", "poll"]] {
            let ran = vault.desk.run(command);
            assert!(ran.code == 2 && ran.stderr.contains(cause), "{text}: {ran:?}");
        }
        assert!(vault.names("pending").is_empty());
    }
    vault.was_rejected("a.json", "without the fence lines");

    vault.file("a", "low", json!("```\n// text # <!--"));
    vault.poll();
    assert_eq!(vault.names("fired"), ["a.json"]);
}

#[test]
fn a_half_written_file_waits_until_it_is_finished_or_abandoned() {
    let vault = Vault::with("");
    for id in ["slow", "dead"] {
        vault.put(&format!("pending/{id}.json"), &action(id, "low", json!(1))[..20]);
    }
    vault.put("pending/empty.json", "");
    vault.put("pending/half.md", &request("x")[..30]);
    assert_eq!(vault.poll().events("vault_waiting").len(), 4);
    vault.file("slow", "low", json!(1));
    let dead = File::options().write(true).open(vault.dir.join("pending/dead.json")).unwrap();
    dead.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    vault.poll();
    assert_eq!(vault.fired(), ["slow 1"]);
    vault.was_rejected("dead.json", "breaks off");
    assert_eq!(vault.names("pending"), ["empty.json", "half.md"]);
}

#[test]
fn a_file_saved_on_windows_fires_with_its_payload_unchanged() {
    let vault = Vault::with("");
    let text = "\u{feff}{\"id\": \"ü b\", \"type\": \"low\",\r\n\"source\": \"s\", \"note\": 1,\r\n\
                \"payload\": {\"z\": 1.10, \"a\": 123456789012345678901234567890}}\r\n";
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vault.put("pending/ü b.JSON", wide);
    vault.poll();
    assert_eq!(vault.fired(), [r#"ü b {"z":1.10,"a":123456789012345678901234567890}"#]);
}

#[test]
fn nothing_is_written_through_a_link() {
    let vault = Vault::with("");
    vault.poll();
    let kept = vault.desk.file("outside/kept", "kept");
    for link in ["phases/.a.phase.new", "rejected/b.json.reason", "RESOURCES.md"] {
        symlink(&kept, vault.dir.join(link)).unwrap();
    }
    fs::remove_dir(vault.dir.join("fired")).unwrap();
    vault.file("a", "high", json!(1));
    vault.file("b", "unknown", json!(1));
    vault.put("pending/c.md", request("- c\n"));
    vault.poll();
    vault.shift("c.md", "pending", "approved");
    assert_eq!(vault.desk.run(&["vault", "poll"]).code, 1);
    fs::remove_dir(vault.dir.join("fired")).unwrap();
    symlink(vault.desk.root.join("outside"), vault.dir.join("fired")).unwrap();
    vault.file("d", "low", json!(1));
    let ran = vault.desk.run(&["vault", "poll"]);
    assert!(ran.code == 2 && ran.stderr.contains("must be a folder"), "{ran:?}");
    assert_eq!(vault.names("../outside"), ["kept"]);
    assert_eq!(fs::read_to_string(kept).unwrap(), "kept");
}
