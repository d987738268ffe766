//! A sandbox's root: the host's programs or an image's, a made-up /etc, and what the operator adds.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::plan::UID;
use crate::{HOME, Mount, Toolchains};

pub(crate) const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// Folders that every sandbox has of its own.
pub(crate) const OWN_FOLDERS: [&str; 6] = ["/workspace", "/baton", HOME, "/proc", "/sys", "/dev"];

/// The parts of /etc that programs need in order to run, and that hold no credentials. A `*` at the
/// end stands for a version.
#[rustfmt::skip]
const SHARED_ETC: &[&str] = &[
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version", "protocols",
    "services", "mime.types", "magic", "terminfo", "fonts", "perl", "python3*", "java*", "maven/m2.conf",
    "maven/logging", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies",
    "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
];

/// Runtimes size their thread pools and heaps from these, and from the sandbox's cgroup.
const SHARED_SYS: [&str; 2] = ["/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage"];

/// Where distributions keep their CA certificates in one file.
const CA_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/// Node and Python bring certificates of their own, and would miss a company's.
const CA_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

/// Distributions build their database servers to keep a socket below /run.
const LINKS: [(&str, &str); 5] = [
    ("/var/tmp", "/tmp"),
    ("/var/run", "/run"),
    ("/run/lock", "/tmp"),
    ("/run/postgresql", "/tmp"),
    ("/run/mysqld", "/tmp"),
];

const HOSTS: &str = "/etc/hosts";
const IMAGE_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What the operator adds to every root.
#[derive(Debug, Clone, Default)]
pub struct Additions {
    pub mounts: Vec<Mount>,
    /// Stands in for the system's CA certificates.
    pub ca_bundle: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct View {
    pub mounts: Vec<Mount>,
    /// The variables that go with the mounts.
    pub env: BTreeMap<String, String>,
}

impl View {
    pub fn of_host(toolchains: &Toolchains, additions: &Additions) -> Self {
        let mut mounts: Vec<_> = SYSTEM_FOLDERS.iter().filter_map(|folder| system_folder(Path::new(folder))).collect();
        mounts.extend(SHARED_ETC.iter().flat_map(|pattern| shared_etc(pattern)));
        // Before the toolchains, which may lie behind one of its links.
        mounts.extend(own_mounts());
        mounts.extend(toolchains.folders.iter().map(|folder| Mount::read_only(folder, folder)));
        mounts.extend(toolchains.hidden.iter().map(|target| Mount::Hidden { target: target.clone() }));
        mounts.extend(toolchains.made_up.iter().cloned());

        let mut env = toolchains.env.clone();
        if let Some(bundle) = system_ca_bundle() {
            mounts.extend(additions.ca_bundle.iter().map(|own| Mount::read_only(own, bundle)));
            env.extend(CA_VARIABLES.map(|name| (name.to_owned(), bundle.to_owned())));
        }
        mounts.extend(additions.mounts.iter().cloned());
        Self { mounts, env: with_basics(env) }
    }

    /// `root` holds the image's files, and `env` its variables.
    pub fn of_image(root: &Path, mut env: BTreeMap<String, String>, additions: &Additions) -> io::Result<Self> {
        let mut own: Vec<_> = own_mounts().collect();
        if let Some(bundle) = additions.ca_bundle.clone().or(system_ca_bundle().map(PathBuf::from)) {
            own.push(Mount::read_only(bundle, CA_BUNDLES[0]));
            env.extend(CA_VARIABLES.map(|name| (name.to_owned(), CA_BUNDLES[0].to_owned())));
        }
        own.extend(additions.mounts.iter().cloned());
        env.entry("PATH".to_owned()).or_insert(IMAGE_PATH.to_owned());

        let folders = OWN_FOLDERS.iter().chain(&["/tmp", HOSTS]).map(Path::new);
        let replaced: Vec<_> = own.iter().map(Mount::target).chain(folders).collect();
        let mut mounts = Vec::new();
        show_around(root, Path::new("/"), &replaced, &mut mounts)?;
        mounts.extend(own);
        Ok(Self { mounts, env: with_basics(env) })
    }

    /// Hides a path of the host, wherever it shows.
    pub fn hide(&mut self, path: &Path) {
        let place_in = |mount: &Mount| match mount {
            Mount::Bind { source, target, .. } => Some(target.join(path.strip_prefix(source).ok()?)),
            _ => None,
        };
        let places: Vec<_> = self.mounts.iter().filter_map(place_in).collect();
        self.mounts.extend(places.into_iter().map(|target| Mount::Hidden { target }));
    }
}

pub fn system_ca_bundle() -> Option<&'static str> {
    CA_BUNDLES.into_iter().find(|bundle| Path::new(bundle).is_file())
}

/// The only names that a sandbox can resolve by itself.
pub fn hosts_file<'a>(names: impl IntoIterator<Item = (IpAddr, &'a str)>) -> Mount {
    let lines: String = names.into_iter().map(|(address, name)| format!("{address} {name}\n")).collect();
    Mount::File { target: HOSTS.into(), content: format!("127.0.0.1 localhost sandbox\n::1 localhost\n{lines}") }
}

fn with_basics(mut env: BTreeMap<String, String>) -> BTreeMap<String, String> {
    for (name, value) in [("LANG", "C.UTF-8"), ("TZ", "UTC")] {
        env.entry(name.to_owned()).or_insert(value.to_owned());
    }
    // A git that was built from source would look for its settings below its own prefix.
    let fixed = [("HOME", HOME), ("USER", "agent"), ("LOGNAME", "agent"), ("GIT_CONFIG_SYSTEM", "/etc/gitconfig")];
    env.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    env
}

/// Shows all of an image's folder but the replaced paths. A folder above one of those is shown entry
/// by entry, since nothing can be added to a read-only mount.
fn show_around(folder: &Path, inside: &Path, replaced: &[&Path], mounts: &mut Vec<Mount>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (source, target, kind) = (entry.path(), inside.join(entry.file_name()), entry.file_type()?);
        if replaced.contains(&target.as_path()) {
            continue;
        }
        let is_above_replaced = replaced.iter().any(|path| path.starts_with(&target));
        match (is_above_replaced, kind.is_dir()) {
            (true, true) => show_around(&source, &target, replaced, mounts)?,
            (false, _) if kind.is_symlink() => mounts.push(Mount::Link { target, points_to: fs::read_link(source)? }),
            (false, is_folder) if is_folder || kind.is_file() => mounts.push(Mount::read_only(source, target)),
            _ => {}
        }
    }
    Ok(())
}

/// On most hosts /bin and /lib are links into /usr, and stay links.
fn system_folder(folder: &Path) -> Option<Mount> {
    match fs::read_link(folder) {
        Ok(points_to) => Some(Mount::Link { target: folder.to_owned(), points_to }),
        Err(_) => folder.exists().then(|| Mount::read_only(folder, folder)),
    }
}

fn shared_etc(pattern: &str) -> Vec<Mount> {
    let paths = match pattern.strip_suffix('*') {
        None => vec![Path::new("/etc").join(pattern)],
        Some(prefix) => {
            let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
            let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
            matching.map(|entry| entry.path()).collect()
        }
    };
    paths.into_iter().filter(|path| path.exists()).map(|path| Mount::read_only(&path, &path)).collect()
}

/// What is the same in every root.
fn own_mounts() -> impl Iterator<Item = Mount> {
    // Files of the host's other users show as those of nobody.
    let passwd = format!("agent:x:{UID}:{UID}:Agent:{HOME}:/bin/bash\nnobody:x:65534:65534:Nobody:/:/bin/false\n");
    let files = [
        ("passwd", passwd),
        ("group", format!("agent:x:{UID}:\nnogroup:x:65534:\n")),
        ("hostname", "sandbox\n".to_owned()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
        ("resolv.conf", "# Names are resolved by the proxy in HTTP_PROXY.\n".to_owned()),
        ("gitconfig", "[user]\nname = Agent\nemail = agent@baton.invalid\n".to_owned()),
    ];
    let etc = files.into_iter().map(|(name, content)| Mount::File { target: Path::new("/etc").join(name), content });
    let sys = SHARED_SYS.into_iter().filter(|path| Path::new(path).exists()).map(|path| Mount::read_only(path, path));
    let links = LINKS.into_iter().map(|(link, to)| Mount::Link { target: link.into(), points_to: to.into() });
    etc.chain(sys).chain(links)
}
