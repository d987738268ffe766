//! What every command starts from: the data folder, the settings, and the global flags.

use std::path::{Path, PathBuf};

use crate::daemon::Daemon;
use crate::exit::usage;
use crate::settings::Settings;

pub struct Context {
    /// BATON_HOME, as an absolute path.
    pub home: PathBuf,
    pub settings: Settings,
    /// Empty for the control plane's default.
    pub project: String,
    pub json: bool,
}

impl Context {
    pub fn load(project: Option<String>, json: bool) -> anyhow::Result<Self> {
        let home = Self::without_settings()?.home;
        let settings = Settings::load(&home)?;
        Ok(Self { project: project.or(settings.project.clone()).unwrap_or_default(), home, settings, json })
    }

    /// For what must work even while a setting is wrong.
    pub fn without_settings() -> anyhow::Result<Self> {
        let home = std::path::absolute(data_folder().ok_or_else(|| usage("set BATON_HOME, or HOME"))?)?;
        Ok(Self { home, settings: Settings::default(), project: String::new(), json: false })
    }

    pub fn server(&self) -> Daemon {
        Daemon::new(&self.home, "server")
    }

    pub fn runner(&self) -> Daemon {
        Daemon::new(&self.home, "runner")
    }
}

fn data_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let xdg = || variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(Path::new(".local/share"))));
    variable("BATON_HOME").or_else(|| Some(xdg()?.join("baton")))
}

pub fn host_name() -> String {
    let name = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
    name.filter(|name| baton_sop::names::is_name(name)).unwrap_or_else(|| "localhost".to_owned())
}
