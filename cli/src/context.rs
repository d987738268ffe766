//! What every command starts from: the data folder, the settings, and the global flags.

use std::path::{Path, PathBuf};

use baton_sop::Project;

use crate::definitions::Library;
use crate::exit::usage;
use crate::local::Daemon;
use crate::settings::Settings;

pub struct Context {
    /// BATON_HOME, as an absolute path.
    pub home: PathBuf,
    pub settings: Settings,
    /// From the flag or the variable, which win over any file.
    named_project: Option<String>,
    pub has_project_flag: bool,
    pub json: bool,
}

impl Context {
    pub fn load(project: Option<String>, json: bool) -> anyhow::Result<Self> {
        let home = Self::without_settings()?.home;
        let settings = Settings::load(&home)?;
        let has_project_flag = project.is_some();
        let named_project = project.or(std::env::var("BATON_PROJECT").ok()).filter(|name| !name.is_empty());
        Ok(Self { home, settings, named_project, has_project_flag, json })
    }

    /// The project for the current folder. Empty for the control plane's default.
    pub fn project(&self) -> anyhow::Result<String> {
        // A mistake in the file must not stand in the way of someone who names the project.
        if let Some(name) = &self.named_project {
            return Ok(name.clone());
        }
        let file = Library::around(&std::env::current_dir()?).project()?;
        Ok(self.project_named_in(&file.settings).unwrap_or_default())
    }

    pub fn project_named_in(&self, file: &Project) -> Option<String> {
        [&self.named_project, &file.name, &self.settings.project].into_iter().flatten().next().cloned()
    }

    /// For what must work even while a setting is wrong.
    pub fn without_settings() -> anyhow::Result<Self> {
        let home = std::path::absolute(data_folder().ok_or_else(|| usage("set BATON_HOME, or HOME"))?)?;
        Ok(Self { home, settings: Settings::default(), named_project: None, has_project_flag: false, json: false })
    }

    pub fn server(&self) -> Daemon {
        Daemon::new(&self.home, "server")
    }

    pub fn runner(&self) -> Daemon {
        Daemon::new(&self.home, "runner")
    }
}

fn data_folder() -> Option<PathBuf> {
    let xdg = || path_in("XDG_DATA_HOME").or_else(|| Some(path_in("HOME")?.join(Path::new(".local/share"))));
    path_in("BATON_HOME").or_else(|| Some(xdg()?.join("baton")))
}

pub fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn host_name() -> String {
    let name = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
    name.filter(|name| baton_sop::names::is_name(name)).unwrap_or_else(|| "localhost".to_owned())
}
