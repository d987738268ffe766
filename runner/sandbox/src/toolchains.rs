//! Finds what a sandbox must see for the programs on the runner's PATH to work.
//!
//! A folder on PATH is rarely enough: its programs are links into an installation, or shims that
//! look for one. Those installations are added. A home folder as a whole never is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::view::{OWN_FOLDERS, SYSTEM_FOLDERS};
use crate::{HOME, Mount};

const DEFAULT_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// Where programs land that a node installs, since the toolchains themselves are read-only.
const INSTALLED_IN_HOME: [&str; 3] = [".local/bin", ".cargo/bin", "go/bin"];

/// One of these beside a `bin` folder shows an installation of one toolchain: Node, Python, a
/// virtual environment, conda, Go, a JDK, Maven, Gradle, Homebrew, Rust.
#[rustfmt::skip]
const INSTALLATION_MARKS: &[&str] = &[
    "lib/node_modules", "lib/pkgconfig", "pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "bin/m2.conf",
    "init.d/readme.txt", "Cellar", "lib/rustlib",
];

/// Files of an installation that may hold a password or a token.
#[rustfmt::skip]
const CREDENTIAL_FILES: &[&str] = &[
    ".env", ".netrc", ".npmrc", "etc/npmrc", "pip.conf", "etc/pip.conf", ".pypirc", ".condarc", "condarc", "condarc.d",
    ".mambarc", "credentials", "credentials.toml", "conf/management/jmxremote.password",
    "etc/gitconfig", ".git", ".git-credentials", "pkgs/urls", "pkgs/urls.txt",
];

/// Maven's settings may hold passwords too, and it refuses an empty file.
const BLANK_MAVEN_SETTINGS: &str = "/etc/maven/settings.xml";

/// After each `pip install` it rewrites pyenv's shims, and fails the install if it cannot.
const PYENV_REHASH_HOOK: &str = "pyenv.d/exec/pip-rehash.bash";

/// The runner's variables that are passed on if they name a folder that the sandbox has.
const HOME_VARIABLES: [&str; 2] = ["JAVA_HOME", "GOROOT"];

/// Version managers that keep `shims` beside `versions`: the folder's name, and its variable.
const VERSION_MANAGERS: [(&str, &str); 3] =
    [("pyenv", "PYENV_ROOT"), ("rbenv", "RBENV_ROOT"), ("nodenv", "NODENV_ROOT")];

#[derive(Debug, Clone, Default)]
pub struct Toolchains {
    /// Shown read-only at their own paths. None lies in another.
    pub(crate) folders: Vec<PathBuf>,
    /// Paths among them that must show nothing, should they exist.
    pub(crate) hidden: Vec<PathBuf>,
    /// Files that stand in for the host's.
    pub(crate) made_up: Vec<Mount>,
    /// PATH, and where version managers find their toolchains.
    pub(crate) env: BTreeMap<String, String>,
    path: Vec<PathBuf>,
}

struct Search<'a> {
    variables: &'a BTreeMap<String, String>,
    /// No folder that holds one of these is shown.
    private: Vec<PathBuf>,
    folders: BTreeSet<PathBuf>,
    made_up: Vec<Mount>,
    env: BTreeMap<String, String>,
}

impl Toolchains {
    /// `variables` are the runner's. `data_folder` holds its keys and the other sandboxes' files.
    pub fn discover(variables: &BTreeMap<String, String>, data_folder: &Path) -> Self {
        let home = variables.get("HOME").map(PathBuf::from).unwrap_or_default();
        let private = [data_folder.to_owned(), home.join(".local"), home, "/tmp".into(), "/var/tmp".into()];
        let private = private.iter().map(|path| path.canonicalize().unwrap_or(path.clone())).collect();
        let made_up = vec![Mount::File { target: BLANK_MAVEN_SETTINGS.into(), content: "<settings/>\n".into() }];
        let mut search = Search { variables, private, folders: BTreeSet::new(), made_up, env: BTreeMap::new() };

        let listed = std::env::split_paths(variables.get("PATH").map_or("", String::as_str));
        let mut path = Vec::new();
        for folder in listed.chain(DEFAULT_PATH.map(PathBuf::from)).filter(|folder| folder.is_absolute()) {
            // Real paths, so that relative links among the programs lead where they do on the host.
            let Ok(folder) = folder.canonicalize() else { continue };
            if !path.contains(&folder) && search.add_path_folder(&folder) {
                path.push(folder);
            }
        }

        search.pass_on_home_variables();

        let Search { folders, made_up, mut env, .. } = search;
        let installed = INSTALLED_IN_HOME.iter().map(|folder| format!("{HOME}/{folder}"));
        let whole_path: Vec<_> = installed.chain(path.iter().map(|folder| folder.display().to_string())).collect();
        env.insert("PATH".to_owned(), whole_path.join(":"));
        env.insert("NPM_CONFIG_PREFIX".to_owned(), format!("{HOME}/.local"));

        let is_outermost = |folder: &&PathBuf| !folder.ancestors().skip(1).any(|above| folders.contains(above));
        let outermost = folders.iter().filter(is_outermost).cloned().collect();
        Self { folders: outermost, hidden: paths_to_hide(&folders), made_up, env, path }
    }

    /// The program that a sandbox would run under this name.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let is_executable = |path: &PathBuf| {
            fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
        };
        self.path.iter().map(|folder| folder.join(program)).find(is_executable)
    }
}

/// They are looked for at each start, so a login after the runner started is hidden too.
fn paths_to_hide(shown: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut installations: BTreeSet<_> = shown.iter().filter(|path| path.is_dir()).cloned().collect();
    for collection in shown.iter().flat_map(|folder| ["versions", "envs"].map(|name| folder.join(name))) {
        installations.extend(fs::read_dir(collection).into_iter().flatten().flatten().map(|entry| entry.path()));
    }
    installations.extend(["/usr", "/usr/local"].map(PathBuf::from));
    let names = CREDENTIAL_FILES.iter().chain(&[PYENV_REHASH_HOOK]);
    installations.iter().flat_map(|installation| names.clone().map(|name| installation.join(name))).collect()
}

impl Search<'_> {
    fn pass_on_home_variables(&mut self) {
        for name in HOME_VARIABLES {
            let Some(Ok(folder)) = self.variables.get(name).map(fs::canonicalize) else { continue };
            if is_in_system(&folder) || folder.ancestors().any(|above| self.folders.contains(above)) {
                self.env.insert(name.to_owned(), folder.display().to_string());
            }
        }
    }

    /// Returns whether the sandbox will have the folder.
    fn add_path_folder(&mut self, folder: &Path) -> bool {
        if !self.add(folder) {
            return false;
        }
        self.add_installation_around(folder);
        self.add_version_manager(folder);
        self.add_user_packages(folder);
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            if let Some(program) = link.path().canonicalize().ok().filter(|program| program.is_file()) {
                self.add(&program);
                self.add_installation_around(program.parent().unwrap_or(folder));
            }
        }
        true
    }

    fn add_installation_around(&mut self, folder: &Path) {
        // A package needs those beside it.
        if let Some(packages) = folder.ancestors().filter(|above| above.ends_with("node_modules")).last() {
            self.add(packages);
        }
        let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin") || folder.ends_with("condabin")) else {
            return;
        };
        // A checkout may have a `bin` and a virtual environment at its top, and is no toolchain.
        if INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists()) && !prefix.join(".git").exists() {
            self.add(prefix);
        }
        if prefix.join("bin/m2.conf").exists() {
            self.made_up
                .push(Mount::Covered { target: prefix.join("conf/settings.xml"), by: BLANK_MAVEN_SETTINGS.into() });
        }
    }

    /// Those of `pip install --user`. Python looks for them below HOME, where a `.pth` file leads it on.
    fn add_user_packages(&mut self, folder: &Path) {
        let Some(base) = folder.parent().filter(|_| folder.ends_with(".local/bin")) else { return };
        for version in fs::read_dir(base.join("lib")).into_iter().flatten().flatten() {
            let packages = version.path().join("site-packages");
            if packages.is_dir() && self.add(&packages) {
                let target =
                    Path::new(HOME).join(".local/lib").join(version.file_name()).join("site-packages/runner.pth");
                self.made_up.push(Mount::File { target, content: format!("{}\n", packages.display()) });
            }
        }
    }

    fn add_version_manager(&mut self, folder: &Path) {
        let Some(root) = folder.parent() else { return };
        if folder.join("rustup").is_file() {
            // Of cargo's home only `bin` is shown. Its credentials stay out, and its caches go to the sandbox's HOME.
            let configured = self.variables.get("RUSTUP_HOME").map(PathBuf::from);
            let in_home = self.variables.get("HOME").map(|home| Path::new(home).join(".rustup"));
            let mut places = [configured, Some(root.with_file_name(".rustup")), in_home].into_iter().flatten();
            if let Some(rustup_home) = places.find(|place| place.join("toolchains").is_dir()) {
                self.add_with_variable(&rustup_home, "RUSTUP_HOME");
            }
        }
        if folder.ends_with("shims") && root.join("versions").is_dir() {
            let name = root.file_name().unwrap_or_default().to_string_lossy();
            if let Some((_, variable)) = VERSION_MANAGERS.iter().find(|(manager, _)| name.contains(manager)) {
                self.add_with_variable(root, variable);
            }
        }
    }

    fn add_with_variable(&mut self, folder: &Path, variable: &str) {
        if let Some(folder) = folder.canonicalize().ok().filter(|folder| self.add(folder)) {
            self.env.entry(variable.to_owned()).or_insert(folder.to_string_lossy().into_owned());
        }
    }

    /// Returns whether the sandbox will have the path.
    fn add(&mut self, path: &Path) -> bool {
        if is_in_system(path) {
            return true;
        }
        let collides = OWN_FOLDERS
            .iter()
            .chain(&["/etc"])
            .any(|reserved| path.starts_with(reserved) || Path::new(reserved).starts_with(path));
        let exposes = self.private.iter().any(|private| private.starts_with(path));
        let is_shown = !collides && !exposes && path.to_str().is_some();
        if is_shown {
            self.folders.insert(path.to_owned());
        }
        is_shown
    }
}

fn is_in_system(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|system| path.starts_with(system))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A made-up home folder. An entry is a program, or a `link -> target`.
    struct Home(tempfile::TempDir);

    impl Home {
        fn with(entries: &[&str]) -> Self {
            let home = tempfile::tempdir().unwrap();
            for entry in entries {
                let (name, target) = entry.split_once(" -> ").unwrap_or((entry, ""));
                let path = home.path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                if target.is_empty() {
                    fs::write(&path, "").unwrap();
                    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
                } else {
                    symlink(target, path).unwrap();
                }
            }
            Self(home)
        }

        fn discover(&self, path: &[&str]) -> Toolchains {
            let home = self.0.path();
            let path = std::env::join_paths(path.iter().map(|folder| home.join(folder))).unwrap();
            let variables = [("HOME", home.to_str()), ("PATH", path.to_str())];
            let variables = variables.map(|(name, value)| (name.to_owned(), value.unwrap().to_owned()));
            Toolchains::discover(&variables.into(), &home.join("data/baton"))
        }

        fn shown(&self, toolchains: &Toolchains) -> Vec<String> {
            let ours = toolchains.folders.iter().filter_map(|folder| folder.strip_prefix(self.0.path()).ok());
            ours.map(|folder| folder.display().to_string()).collect()
        }
    }

    #[test]
    fn rustup_is_found_and_cargo_credentials_stay_out() {
        let home = Home::with(&[".cargo/bin/rustup", ".cargo/credentials.toml", ".rustup/toolchains/stable/bin/rustc"]);
        let toolchains = home.discover(&[".cargo/bin"]);
        assert_eq!(home.shown(&toolchains), [".cargo/bin", ".rustup"]);
        assert!(toolchains.env["RUSTUP_HOME"].ends_with("/.rustup"));
    }

    #[test]
    fn an_installation_comes_whole() {
        let home = Home::with(&[
            ".nvm/v22/bin/node",
            ".nvm/v22/lib/node_modules/npm/cli.js",
            ".pyenv/shims/python",
            ".pyenv/versions/3/x",
        ]);
        let toolchains = home.discover(&[".nvm/v22/bin", ".pyenv/shims"]);
        assert_eq!(home.shown(&toolchains), [".nvm/v22", ".pyenv"]);
        assert!(toolchains.env["PYENV_ROOT"].ends_with("/.pyenv"));
    }

    #[test]
    fn conda_go_and_a_jdk_come_whole_and_their_credentials_are_hidden() {
        let programs = ["conda/condabin/conda", "go/bin/go", "jdk/bin/java"];
        let marks = ["conda/conda-meta/history", "conda/envs/web/pip.conf", "go/pkg/tool/vet", "jdk/lib/jvm.cfg"];
        let home = Home::with(&[&programs[..], &marks].concat());
        let toolchains = home.discover(&["conda/condabin", "go/bin", "jdk/bin"]);
        assert_eq!(home.shown(&toolchains), ["conda", "go", "jdk"]);
        for file in ["conda/.condarc", "conda/envs/web/pip.conf"] {
            assert!(toolchains.hidden.contains(&home.0.path().join(file)), "{file}");
        }
    }

    #[test]
    fn a_linked_program_comes_without_what_lies_around_it() {
        let home = Home::with(&[
            ".local/bin/claude -> ../share/claude/versions/2",
            ".local/share/claude/versions/2",
            ".local/share/keyrings/login",
            ".local/lib/node_modules/tool/index.js",
        ]);
        let toolchains = home.discover(&[".local/bin"]);
        assert_eq!(home.shown(&toolchains), [".local/bin", ".local/share/claude/versions/2"]);
        assert_eq!(toolchains.find("claude"), Some(home.0.path().join(".local/bin/claude")));
    }

    #[test]
    fn a_checkout_is_not_taken_for_an_installation() {
        let home = Home::with(&["app/bin/tool", "app/pyvenv.cfg", "app/.git/HEAD", "site/bin/tool", "site/release"]);
        assert_eq!(home.shown(&home.discover(&["app/bin", "site/bin"])), ["app/bin", "site/bin"]);
    }

    #[test]
    fn the_home_and_the_data_folder_are_never_shown() {
        let home = Home::with(&["bin/tool", "pyvenv.cfg", "data/tool", "data/baton/key", "tool"]);
        let toolchains = home.discover(&["", "data", "bin"]);
        assert_eq!(home.shown(&toolchains), ["bin"]);
        assert_eq!(toolchains.find("tool"), Some(home.0.path().join("bin/tool")));
    }
}
