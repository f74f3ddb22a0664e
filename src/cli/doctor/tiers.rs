//! Which sandbox tiers pass their probe, and what would make the others.

use std::fs;
use std::path::PathBuf;

use super::{Item, State};
use crate::config::SandboxSettings;
use crate::protocol::Tier;
use crate::sandbox::{self, Limits, Probed};
use crate::util::text;

const AREA: &str = "sandbox";
const APPARMOR: &str = include_str!("../../../assets/sandbox/apparmor");

/// Reads a file of the kernel's.
type Kernel<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn all(settings: &SandboxSettings, scratch: &[PathBuf]) -> Vec<Item> {
    let tiers: &[Tier] = if cfg!(target_os = "macos") {
        &[Tier::Seatbelt]
    } else {
        &[Tier::Namespaces, Tier::Landlock]
    };
    let (mut items, mut one_works) = (Vec::new(), false);
    for &tier in tiers {
        items.push(match Probed::probe(tier, scratch) {
            Ok(_) => {
                one_works = true;
                Item::ok(AREA, tier.name(), "passed its probe")
            }
            Err(problem) => Item::ok(AREA, tier.name(), problem).but(
                if one_works { State::Absent } else { State::Warning },
                fix(tier, &|path| fs::read_to_string(path).ok()),
            ),
        });
    }
    items.push(chosen(settings, scratch));
    items
}

fn chosen(settings: &SandboxSettings, scratch: &[PathBuf]) -> Item {
    let item = |detail: &str| Item::ok(AREA, "in use", detail);
    let unset = "Remove `tier` under [sandbox] in your config.";
    match Probed::choose(settings.tier, scratch) {
        Ok(probed) => match probed.tier() {
            Tier::None => item("none: checks run with all your rights").but(State::Warning, unset),
            Tier::Seatbelt => item("seatbelt"),
            tier => item(&format!(
                "{}, which allows a check {}",
                tier.name(),
                Limits::new(settings, probed.scratch())
            )),
        },
        Err(_) if settings.tier.is_some() => {
            item("the tier that your config names does not work").but(State::Problem, unset)
        }
        Err(_) => item("no tier works").but(
            State::Problem,
            "Mend one as above, or pass --sandbox none to run checks with all your rights.\n\
             On Windows, use WSL 2.",
        ),
    }
}

fn fix(tier: Tier, kernel: Kernel<'_>) -> String {
    let is = |name: &str, value: &str| {
        kernel(&format!("/proc/sys/{name}")).is_some_and(|text| text.trim() == value)
    };
    let release = kernel("/proc/sys/kernel/osrelease").unwrap_or_default();
    let in_container =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|file| kernel(file).is_some());
    match tier {
        Tier::Seatbelt => "It needs /usr/bin/sandbox-exec, and cannot start inside another sandbox.".to_owned(),
        _ if release.contains("Microsoft") => {
            "This is WSL 1, which has no Linux kernel. In Windows, run: wsl --set-version DISTRIBUTION 2".to_owned()
        }
        Tier::Landlock => "It needs Linux 6.2 or later with `landlock` in the `lsm=` boot option, \
                           and in a container, Docker 23 or later."
            .to_owned(),
        _ if in_container => "Containers refuse user namespaces. The `landlock` tier stands in for them.".to_owned(),
        _ if is("kernel/apparmor_restrict_unprivileged_userns", "1") => {
            let binary = text::path_to_text(&sandbox::binary().unwrap_or_default());
            format!(
                "AppArmor keeps user namespaces from programs without a profile, as on Ubuntu 24.04.\n\
                 Save this as /etc/apparmor.d/patch-desk:\n\n{}\n\
                 Then run: sudo apparmor_parser -r /etc/apparmor.d/patch-desk",
                APPARMOR.replace("@BINARY@", &binary)
            )
        }
        _ if is("kernel/unprivileged_userns_clone", "0") => "Run: sudo sysctl kernel.unprivileged_userns_clone=1".to_owned(),
        _ if is("user/max_user_namespaces", "0") => "Run: sudo sysctl user.max_user_namespaces=15000".to_owned(),
        _ => "It needs Linux 5.12 or later with user namespaces and overlayfs, and PATCH_DESK_HOME \
              or TMPDIR on a local file system."
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_follows_from_what_refuses() {
        let with = |name: &str, value: &str| {
            fix(Tier::Namespaces, &|path| path.ends_with(name).then(|| format!("{value}\n")))
        };
        let ubuntu = with("apparmor_restrict_unprivileged_userns", "1");
        let binary = sandbox::binary().unwrap();
        assert!(ubuntu.contains(&format!("profile patch-desk \"{}\"", binary.display())));
        assert!(ubuntu.contains("userns,") && ubuntu.contains("apparmor_parser -r"));
        assert!(with("osrelease", "4.4.0-19041-Microsoft").contains("wsl --set-version"));
        assert!(!with("osrelease", "6.6.87.2-microsoft-standard-WSL2").contains("WSL 1"));
        assert!(with("max_user_namespaces", "0").contains("sysctl user.max_user_namespaces"));
    }
}
