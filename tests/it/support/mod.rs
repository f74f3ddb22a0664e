//! What the tests share: a private home, repositories, the binary, and waiting on conditions.

mod model;
mod run;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use model::ModelServer;
pub use run::{Ran, Running};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_patch-desk");
/// The test command of [`Desk::with_bug`].
pub const TEST: &str = "sh tests/run.sh";
/// What `src/greet.sh` should hold.
pub const FIXED: &str = "echo hello\n";

/// Returns from a test whose needs this machine does not meet. With `CI=true` it fails instead.
#[macro_export]
macro_rules! require {
    ($($need:expr),+) => {
        if !($($crate::support::is_met($need))&&+) {
            return;
        }
    };
}

/// `need` is a program on `PATH`, the absolute path of a file, or a tier of sandbox. `sandbox`
/// stands for `namespaces`.
pub fn is_met(need: &str) -> bool {
    static NAMESPACES: LazyLock<bool> = LazyLock::new(allows_namespaces);
    let met = match need {
        "sandbox" | "namespaces" => *NAMESPACES,
        "landlock" => has_landlock(),
        _ => which(need).is_some(),
    };
    if !met {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must provide `{need}`");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        // Past the test harness, which would swallow it.
        _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: needs `{need}`\n").as_bytes(),
        );
    }
    met
}

/// Asks the machine and not the product, so that a fault in the product cannot skip its own tests.
fn allows_namespaces() -> bool {
    let folder = tempfile::tempdir().unwrap();
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]);
    unshare.args(["mount", "-t", "overlay", "-o", "lowerdir=/usr/bin:/usr/lib", "overlay"]);
    unshare.arg(folder.path()).output().is_ok_and(|done| done.status.success())
}

/// Whether the kernel's Landlock is new enough for the tier, which needs it to govern truncation.
#[cfg(target_os = "linux")]
fn has_landlock() -> bool {
    use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::Truncate).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn has_landlock() -> bool {
    false
}

pub fn which(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|dir| dir.join(program))
        .find(|path| path.is_file())
}

/// Polls until `condition` gives a value, and fails after a time that only a hang would reach.
pub fn wait_for<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether any process has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    let listed = Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap();
    String::from_utf8_lossy(&listed.stdout).contains(marker)
}

/// Every path below `dir`, with its mode, modification time and bytes.
pub fn fingerprint(dir: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, Vec<u8>)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![dir.to_owned()]);
    while let Some(path) = pending.pop() {
        let meta = path.symlink_metadata().unwrap();
        if meta.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        }
        let bytes = if meta.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
        found.insert(path, (meta.mode(), meta.mtime(), meta.mtime_nsec(), bytes));
    }
    found
}

/// A model turn that makes one call.
pub fn call(name: &str, arguments: Value) -> Value {
    json!({ "calls": [{ "name": name, "arguments": arguments }] })
}

/// The turns that repair [`Desk::with_bug`].
pub fn repair() -> Vec<Value> {
    let citations =
        json!([{ "path": "src/greet.sh", "start": 1, "end": 1, "quote": "echo hello" }]);
    vec![
        call("read_file", json!({ "path": "src/greet.sh" })),
        call("write_file", json!({ "path": "src/greet.sh", "content": FIXED })),
        call("submit", json!({ "summary": "Greets.", "citations": citations })),
    ]
}

/// A fix of [`Desk::with_bug`], with a second edit that no test notices.
pub const RIDE_ALONG: [(&str, &str); 2] = [("src/greet.sh", FIXED), ("src/limit.sh", "echo 50\n")];

/// One user's machine: a repository, a home for Patch Desk, and a temporary folder.
pub struct Desk {
    _folder: TempDir,
    pub root: PathBuf,
    pub repo: PathBuf,
    /// `PATCH_DESK_HOME`.
    pub home: PathBuf,
}

impl Desk {
    /// With an empty folder for a repository.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["repo", "desk", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { repo: root.join("repo"), home: root.join("desk"), root, _folder: folder }
    }

    /// With these files committed.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self::new();
        files.iter().for_each(|(path, text)| desk.write(path, text));
        desk.git(&["init", "-q", "-b", "main"]);
        desk.commit();
        desk
    }

    /// With a shell script that says goodbye, and a test that wants it to say hello.
    pub fn with_bug() -> Self {
        Self::with(&[
            ("src/greet.sh", "echo goodbye\n"),
            ("tests/run.sh", "sh src/greet.sh | grep -q hello\n"),
        ])
    }

    /// Writes a file of the repository.
    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        self.file(&format!("repo/{path}"), bytes);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    /// Writes a file beside the repository, and returns its path.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.to_str().unwrap().to_owned()
    }

    /// Writes the user's own config.
    pub fn configure(&self, toml: &str) {
        self.file("desk/config.toml", toml);
    }

    /// Makes the user's config waive a mark, for a patch with lines that no test is meant to hold.
    pub fn waive(&self, mark: &str) {
        self.configure(&format!("allow = ['{mark}']"));
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "maintenance.auto=false",
        ];
        let done = self.program("git").args(identity).args(arguments).output().unwrap();
        assert!(done.status.success(), "git {arguments:?}: {done:?}");
        String::from_utf8_lossy(&done.stdout).into_owned()
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Change"]);
    }

    /// A program in the repository, with the toolchains of whoever runs the tests and no more of
    /// their environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).env_clear();
        let kept = ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "PYENV_ROOT"];
        command.envs(kept.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("USER", "dev"),
        ]);
        command.env("PATCH_DESK_HOME", &self.home).env("TMPDIR", self.root.join("tmp"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    /// Runs `patch-desk` with `--json` to its end.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).finish()
    }

    /// Starts `patch-desk` with `--json`.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::spawn(self.command(&["--json"]).args(arguments))
    }

    /// Starts the built-in loop on these turns, with [`TEST`] as the test command.
    pub fn start_script(&self, turns: &[Value], more: &[&str]) -> Running {
        let script = self.file("script.json", json!(turns).to_string());
        self.start(
            &[&["run", "It says goodbye.", "--script", &script, "--test", TEST], more].concat(),
        )
    }

    /// Asserts that `verify` says of [`RIDE_ALONG`] just what that run did.
    #[track_caller]
    pub fn assert_verify_agrees(&self, run: &str, test: &str) {
        let shown = self.run(&["show", run]).is("needs-review");
        RIDE_ALONG.iter().for_each(|(path, text)| self.write(path, text));
        let verified = self.run(&["verify", "--no-cache", "--test", test]).is("needs-review");
        assert_eq!(verified.last()["to_read"][0]["file"], "src/limit.sh");
        for field in ["digest", "headline", "change_kind", "lines", "to_read", "findings"] {
            assert_eq!(shown.last()[field], verified.last()[field], "{field}");
        }
    }

    /// Lends the demo's TypeScript, which is installed once for all tests.
    pub fn with_typescript(self) -> Self {
        static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
            let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("typescript");
            let mut demo = Command::new(BINARY);
            demo.args(["demo", "refusal", "--sandbox", "none"])
                .env("PATCH_DESK_HOME", &home)
                .output()
                .unwrap();
            _ = fs::remove_dir_all(home.join("runs"));
            home
        });
        let entries = fs::read_dir(&*SHARED).unwrap().flatten();
        let installed =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("typescript-"));
        installed.for_each(|entry| {
            std::os::unix::fs::symlink(entry.path(), self.home.join(entry.file_name())).unwrap()
        });
        self
    }

    /// The copies that runs have left behind.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        let folders = [self.home.join("work"), self.root.join("tmp")].map(fs::read_dir);
        folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path()).collect()
    }
}

/// The ways in which editors and shells save one text.
pub fn savings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        ("BOM", format!("\u{feff}{text}").into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("no final newline", text.trim_end().into()),
        ("all three", windows.trim_end().into()),
        ("UTF-16 LE", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ]
}
