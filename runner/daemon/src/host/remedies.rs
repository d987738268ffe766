//! Why a host builds no sandbox or enforces no limit, and how to mend that.

use std::fs;
use std::path::Path;

/// The first with `mount_setattr`.
const OLDEST_KERNEL: [u32; 2] = [5, 12];
const APPARMOR_PROFILE: &str = include_str!("../../../../deploy/apparmor/baton");
const PROFILE_ATTACHMENT: &str = "/{usr/,usr/local/,}bin/baton";

pub(crate) const FOR_MOUNTS: &str = "Check `sandbox.mounts` in baton.toml, and the folders on the runner's PATH. \
    A `target` below a read-only folder, such as /usr, must exist already.";

#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    kernel: String,
    program: String,
    is_root: bool,
    apparmor_restricts: bool,
    /// The setting that turns user namespaces off, with the value that turns them on.
    switched_off: Option<&'static str>,
    has_systemd: bool,
    is_cgroup_v2: bool,
}

impl Facts {
    pub fn read() -> Self {
        let setting =
            |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).unwrap_or_default().trim().to_owned();
        let switches = [
            ("user/max_user_namespaces", "user.max_user_namespaces=16384"),
            ("kernel/unprivileged_userns_clone", "kernel.unprivileged_userns_clone=1"),
        ];
        Self {
            kernel: setting("kernel/osrelease"),
            program: std::env::current_exe().unwrap_or_default().display().to_string(),
            is_root: nix::unistd::geteuid().is_root(),
            apparmor_restricts: setting("kernel/apparmor_restrict_unprivileged_userns") == "1",
            switched_off: switches.into_iter().find(|(name, _)| setting(name) == "0").map(|(_, cure)| cure),
            has_systemd: Path::new("/run/systemd/system").exists(),
            is_cgroup_v2: Path::new("/sys/fs/cgroup/cgroup.controllers").exists(),
        }
    }

    pub fn for_sandbox(&self) -> String {
        let version = self.kernel.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
        if version.take(2).lt(OLDEST_KERNEL) {
            return format!("Linux {} is too old: a runner needs 5.12 or later.", self.kernel);
        }
        if let Some(cure) = self.switched_off {
            return format!("User namespaces are turned off. Turn them on:\n\nsudo sysctl -w {cure}");
        }
        if self.apparmor_restricts && !self.is_root {
            let profile = APPARMOR_PROFILE.replace(PROFILE_ATTACHMENT, &format!(r#""{}""#, self.program));
            return format!(
                "AppArmor allows user namespaces only to programs with a profile, as on Ubuntu 24.04. Give Baton one:\n\n\
                sudo tee /etc/apparmor.d/baton <<'END'\n{profile}END\nsudo apparmor_parser --replace /etc/apparmor.d/baton"
            );
        }
        "A runner must be allowed to make user namespaces and to mount /proc. In a container, that takes `--privileged`.".into()
    }

    pub fn for_cgroups(&self) -> &'static str {
        match (self.is_cgroup_v2, self.has_systemd, self.is_root) {
            (true, true, false) => {
                "Have systemd delegate the controllers to users, then log in again:\n\n\
                sudo mkdir -p /etc/systemd/system/user@.service.d\n\
                printf '[Service]\\nDelegate=cpu memory pids\\n' | sudo tee /etc/systemd/system/user@.service.d/delegate.conf\n\
                sudo systemctl daemon-reload\n\n\
                A runner that is a service needs `Delegate=yes` in its unit."
            }
            (true, true, true) => {
                "Give the runner a cgroup of its own: `baton up` asks systemd for one, and a service needs `Delegate=yes`."
            }
            (true, false, _) => {
                "Start the runner alone in a cgroup that its user owns, with the cpu, memory and pids controllers."
            }
            (false, _, false) => "Run it as root, or start it in cpu, memory and pids cgroups that its user owns.",
            (false, _, true) => {
                "Mount the cpu, memory and pids cgroups writable. In a container, that takes `--privileged`."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntus_rule_gets_the_shipped_profile_for_this_very_program() {
        let (kernel, program) = ("6.8.0-31-generic".into(), "/opt/my tools/baton".into());
        let ubuntu = Facts { kernel, program, apparmor_restricts: true, ..Facts::default() };
        assert!(ubuntu.for_sandbox().contains("profile baton \"/opt/my tools/baton\" flags=(unconfined) {\n  userns,"));
        assert!(Facts { kernel: "5.4.0".into(), ..ubuntu }.for_sandbox().contains("too old"));
    }
}
