//! The definitions that a name can mean: those that came with a request, then the applied ones, then the built-in.

use std::collections::BTreeMap;

use baton_sop::{Callee, Known, Loaded, Lookup, Project, Report, Role, Sop, names};
use baton_store::Reader;
use baton_store::blobs::digest_of;
use bytes::Bytes;

use crate::playbooks::RevokedFiles;
use crate::{DefinitionKind, Error, Result, Version};

/// The made-up folder that applied definitions lie in.
pub(crate) const APPLIED_FOLDER: &str = "applied/";

#[derive(Clone)]
pub struct DefinitionFile {
    /// For messages, and for finding the files that an SOP calls.
    pub path: String,
    pub content: Bytes,
}

#[derive(Clone, Default)]
pub struct Shelf {
    pub sops: BTreeMap<String, DefinitionFile>,
    /// SOPs without a name, which others call by their path.
    pub files: Vec<DefinitionFile>,
    pub roles: BTreeMap<String, DefinitionFile>,
    /// Only those that came with a request.
    pub skills: BTreeMap<String, DefinitionFile>,
    pub project: Option<DefinitionFile>,
}

/// What the SOPs of a shelf are read among.
pub(crate) struct Setting {
    pub roles: BTreeMap<String, Role>,
    pub project: Project,
}

impl Shelf {
    /// Adds the applied and the built-in definitions, under the names that are still free.
    pub(crate) async fn complete(mut self, db: &mut Reader, project: &str) -> Result<Self> {
        if !self.roles.is_empty() || !self.skills.is_empty() {
            let revoked = RevokedFiles::in_project(db, project).await?;
            self.roles.retain(|_, file| !revoked.has(file));
            self.skills.retain(|_, file| !revoked.has(file));
        }
        let in_force = db.latest_versions(project).await?;
        self.complete_with(db, project, in_force).await
    }

    pub(super) async fn complete_with(mut self, db: &mut Reader, project: &str, applied: Vec<Version>) -> Result<Self> {
        for applied in applied {
            self.drop_if_outgrown(&applied);
            if applied.kind != DefinitionKind::Skill {
                self.add_applied(applied.kind, &applied.name, db.definition(project, &applied.digest).await?.into());
            }
        }
        let built_in = [
            (&mut self.sops, baton_catalog::sops().collect::<Vec<_>>()),
            (&mut self.roles, baton_catalog::roles().collect()),
        ];
        for (named, definitions) in built_in {
            for baton_catalog::Definition { name, content } in definitions {
                let file = DefinitionFile { path: format!("built-in/{name}"), content: Bytes::from_static(content) };
                named.entry(name.to_owned()).or_insert(file);
            }
        }
        Ok(self)
    }

    /// A role that has opted in to evolution would otherwise gain nothing in the checkout that it came from.
    fn drop_if_outgrown(&mut self, Version { kind, name, forebears, .. }: &Version) {
        let own = if *kind == DefinitionKind::Skill { &mut self.skills } else { &mut self.roles };
        if !forebears.is_empty() && own.get(name).is_some_and(|file| forebears.contains(&digest_of(&file.content))) {
            own.remove(name);
        }
    }

    /// Applied SOPs lie in one made-up folder, so that one may call another by its file's name.
    pub(super) fn add_applied(&mut self, kind: DefinitionKind, name: &str, content: Bytes) {
        let file = |path| DefinitionFile { path, content };
        match kind {
            DefinitionKind::Sop => {
                self.sops.entry(name.to_owned()).or_insert(file(format!("{APPLIED_FOLDER}sops/{name}.yaml")))
            }
            DefinitionKind::Role => {
                self.roles.entry(name.to_owned()).or_insert(file(format!("{APPLIED_FOLDER}roles/{name}.md")))
            }
            DefinitionKind::Project => self.project.get_or_insert(file(applied_project_path())),
            DefinitionKind::Skill => return,
        };
    }

    pub(crate) fn sop_named(&self, name: &str) -> Result<&DefinitionFile> {
        self.sops.get(name).ok_or_else(|| Error::NotFound(format!("there is no SOP `{name}`: {}", self.suggest(name))))
    }

    fn suggest(&self, name: &str) -> String {
        names::suggest(name, self.sops.keys().map(String::as_str))
    }

    pub(crate) fn find(&self, callee: &Callee) -> Option<&DefinitionFile> {
        match callee {
            Callee::Name(name) => self.sops.get(name),
            Callee::File(path) => self.files.iter().chain(self.sops.values()).find(|file| file.path == *path),
        }
    }

    pub(crate) fn setting(&self) -> Result<Setting> {
        let mut roles = BTreeMap::new();
        for (name, file) in &self.roles {
            roles.insert(name.clone(), Role::load(&file.path, &file.content)?.value);
        }
        let project = self.project.as_ref().map(|file| Project::load(&file.path, &file.content)).transpose()?;
        Ok(Setting { roles, project: project.map(|loaded| loaded.value).unwrap_or_default() })
    }

    pub(super) fn check_applied(&self, setting: &Setting) -> Result<()> {
        let mut applied = self.sops.values().filter(|file| file.path.starts_with(APPLIED_FOLDER));
        applied.try_for_each(|file| self.load(file, setting).map(drop))
    }

    /// Also checks its calls.
    pub(crate) fn load(&self, file: &DefinitionFile, setting: &Setting) -> Result<Sop> {
        Ok(self.load_with_warnings(file, setting)?.value)
    }

    pub(super) fn load_with_warnings(
        &self,
        file: &DefinitionFile,
        setting: &Setting,
    ) -> std::result::Result<Loaded<Sop>, Report> {
        let sops = |callee: &Callee| match (self.find(callee), callee) {
            (Some(file), _) => Lookup::in_file(&file.content),
            (None, Callee::Name(name)) => Lookup::Missing { remedy: self.suggest(name) },
            (None, Callee::File(_)) => {
                Lookup::Missing { remedy: "move it to .baton/sops, and call it by its name".into() }
            }
        };
        let roles: Vec<_> = setting.roles.keys().map(String::as_str).collect();
        Sop::load(&file.path, &file.content, Known { roles: &roles, project: &setting.project, sops: &sops })
    }
}

pub(super) fn applied_project_path() -> String {
    format!("{APPLIED_FOLDER}project.yaml")
}
