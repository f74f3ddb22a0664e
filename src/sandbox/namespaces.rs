//! Implements the `namespaces` tier. A command gets its own user, mount, PID, IPC and network
//! namespaces, and a new root that holds only its mounts.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{self, WaitOptions};
use rustix::thread::UnshareFlags;

use super::spec::{Mount, Spec};
use super::{privileges, system};

/// Returns only in the new namespace's PID 1, which has no privilege left.
pub(super) fn enter(spec: &Spec) -> Result<(), String> {
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let mut flags =
        UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, !spec.network);
    system::unshare(flags)
        .and_then(|()| fs::write("/proc/self/setgroups", "deny"))
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")))
        .map_err(|error| format!("this system refuses user namespaces ({error})"))?;
    if let Some(init) = system::fork().map_err(|error| format!("cannot fork: {error}"))? {
        // The kernel lets PID 1 be reaped only when its namespace is empty.
        while process::waitpid(Some(init), WaitOptions::empty())
            .is_err_and(|error| error == rustix::io::Errno::INTR)
        {}
        std::process::exit(0);
    }
    privileges::set_backstops(&spec.limits);
    if !spec.network {
        // On a loopback of its own, any port is the command's to listen on.
        _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    }
    let root = Root { dir: spec.scratch.join("root"), scratch: &spec.scratch };
    root.begin().map_err(|error| format!("cannot mount in a user namespace ({error})"))?;
    for (index, step) in spec.mounts.iter().enumerate() {
        root.add(step, index)
            .map_err(|error| format!("cannot mount {}: {error}", step.at().display()))?;
    }
    root.devices().map_err(|error| format!("cannot make /dev: {error}"))?;
    root.kernel().map_err(|error| format!("cannot mount /proc: {error}"))?;
    root.pivot().map_err(|error| format!("cannot change the root: {error}"))?;
    if !spec.network {
        system::loopback_up().map_err(|error| format!("cannot start loopback: {error}"))?;
    }
    privileges::drop_all().map_err(|error| format!("cannot drop privileges: {error}"))?;
    privileges::deny_shared_resources()
        .map_err(|error| format!("cannot filter system calls: {error}"))
}

/// The new root, while it is being built.
struct Root<'a> {
    dir: PathBuf,
    scratch: &'a Path,
}

impl Root<'_> {
    fn begin(&self) -> io::Result<()> {
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        fs::create_dir(&self.dir)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        Ok(mount::mount("tmpfs", &self.dir, "tmpfs", flags, c"mode=0755,size=64m,nr_inodes=64k")?)
    }

    /// Where `at` is in the new root. A symlink on the way would lead back out into the old one.
    fn place(&self, at: &Path) -> io::Result<PathBuf> {
        let place = self.dir.join(at.strip_prefix("/").unwrap_or(at));
        if place.ancestors().take_while(|path| *path != self.dir).any(Path::is_symlink) {
            return Err(io::Error::other("a symlink is in the way"));
        }
        Ok(place)
    }

    fn folder(&self, at: &Path) -> io::Result<PathBuf> {
        let place = self.place(at)?;
        fs::create_dir_all(&place).map(|()| place)
    }

    /// The place for a file, with its folder made.
    fn file(&self, at: &Path) -> io::Result<PathBuf> {
        self.folder(at.parent().unwrap_or(at))?;
        self.place(at)
    }

    fn add(&self, step: &Mount, index: usize) -> io::Result<()> {
        let work = self.scratch.join(format!("work-{index}"));
        match step {
            // On disk, where the host can count what it holds.
            Mount::Private { at } => {
                let folder = self.scratch.join(format!("private-{index}"));
                fs::create_dir(&folder)?;
                self.bind(&folder, at).map(drop)
            }
            Mount::Lent { .. } | Mount::Listed { .. } => {
                Err(io::Error::other("only a tier that cannot mount takes this step"))
            }
            // It stays there but empty, since programs that find a file expect to open it.
            Mount::Hidden { at } => {
                let empty = self.scratch.join(format!("hidden-{index}"));
                match self.place(at)?.metadata() {
                    Ok(meta) if meta.is_dir() => fs::create_dir(&empty)?,
                    Ok(_) => fs::write(&empty, "")?,
                    Err(_) => return Ok(()),
                }
                self.bind(&empty, at).map(drop)
            }
            Mount::ReadOnly { from, at } => system::make_read_only(&self.bind(from, at)?),
            Mount::Writable { at } => self.bind(at, at).map(drop),
            Mount::Overlay { lower, upper, at } => overlay(lower, upper, &work, &self.folder(at)?),
            Mount::Cache { at } => {
                let upper = self.scratch.join(format!("cache-{index}"));
                overlay(at, &upper, &work, &self.folder(at)?)
                    .or_else(|_| system::make_read_only(&self.bind(at, at)?))
            }
            Mount::Symlink { at, target } => {
                self.folder(at.parent().unwrap_or(at))?;
                // It is there already if a mount above it brought it along.
                _ = self.place(at).and_then(|place| symlink(target, place));
                Ok(())
            }
            Mount::File { at, text } => fs::write(self.file(at)?, text),
        }
    }

    fn bind(&self, from: &Path, at: &Path) -> io::Result<PathBuf> {
        let place = if from.is_dir() { self.folder(at)? } else { self.file(at)? };
        if !place.exists() {
            File::create_new(&place)?;
        }
        mount::mount_bind_recursive(from, &place)?;
        Ok(place)
    }

    fn devices(&self) -> io::Result<()> {
        for name in ["null", "zero", "full", "random", "urandom", "tty"] {
            let device = Path::new("/dev").join(name);
            if device.exists() {
                // It can still be written, but root cannot change its mode for the whole machine.
                system::make_read_only(&self.bind(&device, &device)?)?;
            }
        }
        let dev = self.folder(Path::new("/dev"))?;
        for (name, target) in [
            ("fd", "/proc/self/fd"),
            ("stdin", "/proc/self/fd/0"),
            ("stdout", "/proc/self/fd/1"),
            ("stderr", "/proc/self/fd/2"),
            ("ptmx", "pts/ptmx"),
        ] {
            symlink(target, dev.join(name))?;
        }
        let pts = self.folder(Path::new("/dev/pts"))?;
        // Only tests that open a terminal need it.
        _ = mount::mount("devpts", pts, "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666");
        Ok(())
    }

    fn kernel(&self) -> io::Result<()> {
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        let proc = self.folder(Path::new("/proc"))?;
        mount::mount("proc", &proc, "proc", flags, None)?;
        // Root needs no capability to write to these or to change their modes, for the whole machine.
        let entries = fs::read_dir(&proc)?.flatten().filter(|_| process::geteuid().is_root());
        for path in entries.filter(|entry| entry.file_name() != "1").map(|entry| entry.path()) {
            if !path.is_symlink() {
                mount::mount_bind(&path, &path)?;
                system::make_read_only(&path)?;
            }
        }
        // Tools count processors there, and manage without.
        let sys = self.folder(Path::new("/sys"))?;
        _ = mount::mount("sysfs", sys, "sysfs", flags | MountFlags::RDONLY, None);
        Ok(())
    }

    fn pivot(&self) -> io::Result<()> {
        process::chdir(&self.dir)?;
        process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(process::chdir("/")?)
    }
}

fn overlay(lower: &Path, upper: &Path, work: &Path, at: &Path) -> io::Result<()> {
    fs::create_dir_all(upper)?;
    fs::create_dir(work)?;
    // By descriptor, since a comma or a colon in a name would be read as syntax.
    let layers = [File::open(lower)?, File::open(upper)?, File::open(work)?];
    let [lower, upper, work] =
        layers.each_ref().map(|layer| format!("/proc/self/fd/{}", layer.as_raw_fd()));
    // Without `userxattr`, deleting a folder gives EIO. `volatile` skips the sync at teardown.
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile");
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount("overlay", at, "overlay", flags, CString::new(options)?.as_c_str())?)
}
