//! `.baton/project.yaml`: what holds for every SOP of a repository.

use crate::diagnostic::{Loaded, Problems, Report};
use crate::read::{Fields, network, scalars};
use crate::{Network, source, yaml};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Project {
    pub name: Option<String>,
    /// No node reaches more than this.
    pub network: Option<Network>,
    pub submodules: Fetching,
    pub lfs: Fetching,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Fetching {
    #[default]
    Fetch,
    Skip,
}

impl Project {
    /// `path` is for messages only.
    pub fn load(path: &str, bytes: &[u8]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, read)
    }
}

fn read(text: &str, problems: &Problems) -> Option<Project> {
    let document = problems.keep(yaml::parse(text))?;
    let mut fields = Fields::of(&document, "a project file", problems)?;
    let fetching =
        |value: &yaml::Value| scalars::choice(value, &[("fetch", Fetching::Fetch), ("skip", Fetching::Skip)]);
    let project = Project {
        name: fields.optional("name", scalars::name),
        network: fields.optional("network", network::read),
        submodules: fields.optional("submodules", fetching).unwrap_or_default(),
        lfs: fields.optional("lfs", fetching).unwrap_or_default(),
    };
    fields.refuse_reserved(&["vars", "defaults"]);
    fields.skip_extensions();
    fields.finish();
    Some(project)
}
