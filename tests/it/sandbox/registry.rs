//! A cargo registry whose address holds a password.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::require;
use crate::support::{Desk, Running, is_met};

const MANIFEST: &str = "[package]\nname = 'NAME'\nversion = '1.0.0'\nedition = '2021'\n";

/// Serves one crate, `tiny`, as a sparse registry on loopback. Returns the host and port.
fn serve(desk: &Desk) -> String {
    desk.file("tiny-1.0.0/Cargo.toml", MANIFEST.replace("NAME", "tiny"));
    desk.file("tiny-1.0.0/src/lib.rs", "pub const TWO: u8 = 2;\n");
    let archive =
        desk.program("tar").args(["-C", "..", "-cz", "tiny-1.0.0"]).output().unwrap().stdout;
    let checksum: String =
        Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let config = json!({ "dl": format!("http://{address}/crates") });
    let entry =
        json!({ "name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let body = match head[0].split(' ').nth(1).unwrap() {
                "/config.json" => config.to_string().into_bytes(),
                "/ti/ny/tiny" => entry.to_string().into_bytes(),
                _ => archive.clone(),
            };
            let length = body.len();
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
            );
            _ = stream.write_all(&body);
        }
    });
    address
}

#[test]
fn the_address_loses_its_password_and_the_downloaded_crates_still_build() {
    require!("cargo");
    let manifest = MANIFEST.replace("NAME", "app") + "[dependencies]\ntiny = '1'\n";
    let source = |value: &str| {
        format!(
            "pub fn two() -> u8 {{ {value} }}\n#[test]\nfn is_two() {{ assert_eq!(two(), 2) }}\n"
        )
    };
    let desk = Desk::with(&[("Cargo.toml", &manifest), ("src/lib.rs", &source("1"))]);
    let (address, home) = (serve(&desk), desk.root.join("cargo"));
    desk.file(
        "cargo/config.toml",
        format!(
            "[source.crates-io]\nreplace-with = 'mirror'\n\
             [source.mirror]\nregistry = 'sparse+http://me:LEAK-0123@{address}/'\n"
        ),
    );
    let fetched = desk.program("cargo").arg("fetch").env("CARGO_HOME", &home).output().unwrap();
    assert!(fetched.status.success(), "{fetched:?}");
    desk.commit();
    desk.write("src/lib.rs", source("tiny::TWO"));
    for tier in ["namespaces", "landlock"].into_iter().filter(|tier| is_met(tier)) {
        let test = "rev $CARGO_HOME/config.toml; cargo test --lib";
        let mut command = desk.command(&["--json", "verify", "--sandbox", tier, "--test", test]);
        let ran = Running::spawn(command.env("CARGO_HOME", &home)).finish().is("verified");
        let said = fs::read_to_string(ran.dossier().join("tests.json")).unwrap();
        assert!(said.contains("rorrim") && !said.contains("KAEL"), "{said}");
    }
}
