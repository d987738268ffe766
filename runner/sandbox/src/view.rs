//! What every sandbox sees of its host: the system's programs, a made-up /etc, and toolchains.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::{HOME, Mount, Toolchains, UID};

pub(crate) const SYSTEM_FOLDERS: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/// The parts of /etc that programs need in order to run, and that hold no credentials. A `*` at the
/// end stands for a version.
#[rustfmt::skip]
const SHARED_ETC: &[&str] = &[
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version", "protocols",
    "services", "mime.types", "magic", "terminfo", "fonts", "perl", "python3*", "java*", "maven/m2.conf",
    "maven/logging", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies",
    "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
];

/// Where distributions keep their CA certificates in one file.
const CA_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/// Node and Python bring certificates of their own, and would miss a company's.
const CA_VARIABLES: [&str; 3] = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

#[derive(Debug, Clone)]
pub struct HostView {
    pub mounts: Vec<Mount>,
    /// The variables that go with the mounts.
    pub env: BTreeMap<String, String>,
}

impl HostView {
    pub fn new(toolchains: Toolchains) -> Self {
        let mut mounts: Vec<_> = SYSTEM_FOLDERS.iter().filter_map(|folder| system_folder(Path::new(folder))).collect();
        mounts.extend(SHARED_ETC.iter().flat_map(|pattern| shared_etc(pattern)));
        mounts.extend(generated_etc());
        mounts.extend(toolchains.folders.iter().map(|folder| Mount::read_only(folder, folder)));

        let basics = [("HOME", HOME), ("USER", "agent"), ("LOGNAME", "agent"), ("LANG", "C.UTF-8"), ("TZ", "UTC")];
        let mut env: BTreeMap<_, _> = basics.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        if let Some(bundle) = CA_BUNDLES.into_iter().find(|bundle| Path::new(bundle).is_file()) {
            env.extend(CA_VARIABLES.map(|name| (name.to_owned(), bundle.to_owned())));
        }
        // A git that was built from source looks for its settings below its own prefix.
        env.insert("GIT_CONFIG_SYSTEM".to_owned(), "/etc/gitconfig".to_owned());
        env.extend(toolchains.env);
        Self { mounts, env }
    }

    /// Whether a path of the host lies in a folder that sandboxes can read.
    pub fn shows(&self, path: &Path) -> bool {
        self.mounts.iter().any(|mount| matches!(mount, Mount::Bind { source, .. } if path.starts_with(source)))
    }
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
            entries
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
                .map(|entry| entry.path())
                .collect()
        }
    };
    paths.into_iter().filter(|path| path.exists()).map(|path| Mount::read_only(&path, &path)).collect()
}

fn generated_etc() -> impl Iterator<Item = Mount> {
    // Files of the host's other users show as those of nobody.
    let passwd = format!("agent:x:{UID}:{UID}:Agent:{HOME}:/bin/bash\nnobody:x:65534:65534:Nobody:/:/bin/false\n");
    let files = [
        ("passwd", passwd),
        ("group", format!("agent:x:{UID}:\nnogroup:x:65534:\n")),
        ("hostname", "sandbox\n".to_owned()),
        ("hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n".to_owned()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".to_owned()),
        ("resolv.conf", "# Names are resolved by the proxy in HTTP_PROXY.\n".to_owned()),
        ("gitconfig", "[user]\nname = Agent\nemail = agent@baton.invalid\n".to_owned()),
    ];
    files.into_iter().map(|(name, content)| Mount::File { target: Path::new("/etc").join(name), content })
}
