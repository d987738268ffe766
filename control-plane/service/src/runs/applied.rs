//! What only applied definitions get: protected secrets, and the last word on the network.

use std::collections::BTreeSet;
use std::path::Path;

use baton_engine::Procedure;
use baton_sop::{Network, Release};
use baton_store::Reader;
use baton_store::blobs::digest_of;
use baton_store::specs::{RunSpec, Starter};

use super::selection::Selection;
use super::{Pinned, run_named};
use crate::access::{Action, Right};
use crate::definitions::{PROJECT_FILE, applied_project};
use crate::work::Work;
use crate::{Caller, DefinitionFile, DefinitionKind, Error, Result, Run, Version};

pub(crate) const DETOUR: Right = Right::Maintain("retry, answer, overrule or instruct a run with a protected secret");

/// In person or by a trigger of theirs, and not through a node.
pub(crate) fn is_by_maintainer(spec: &RunSpec) -> bool {
    spec.permissions.is_none() && Right::ApplyDefinitions.is_had_by(spec.starter_role)
}

impl Selection {
    /// A file that the run would pin, and that is not the applied or built-in one of its name. A checkout's copy
    /// of an applied file is as good as that.
    pub(super) fn first_unapplied(&self, versions: &[Version]) -> Option<&DefinitionFile> {
        let applied = |kind, name: &str| versions.iter().find(|version| version.kind == kind && version.name == name);
        let is_official = |kind, name: &str, file: &DefinitionFile| match applied(kind, name) {
            Some(version) => version.digest == digest_of(&file.content),
            None => built_in(kind, name).is_some_and(|content| content == file.content),
        };
        // A built-in SOP was written for no project, so nobody has judged it fit for this one's secrets. To apply a
        // delivery profile is to judge so of the SOP that carries it out.
        let name = stem(&self.file);
        let carries_out_profile = name == Release::NAME && self.procedure.project.release.is_some();
        let is_meant = applied(DefinitionKind::Sop, name).is_some() || carries_out_profile;
        if !is_meant || !is_official(DefinitionKind::Sop, name, &self.file) {
            return Some(&self.file);
        }

        let callable = self.callable();
        let mut files = Vec::new();
        for (name, file) in &callable {
            // It may be called by its name or by its path, and must be right under both.
            files
                .extend(name.as_deref().into_iter().chain([stem(file)]).map(|name| (DefinitionKind::Sop, name, *file)));
        }
        files.extend(self.shelf.roles.iter().map(|(name, file)| (DefinitionKind::Role, name.as_str(), file)));
        files.extend(self.shelf.skills.iter().map(|(name, file)| (DefinitionKind::Skill, name.as_str(), file)));
        files.extend(self.shelf.project.iter().map(|file| (DefinitionKind::Project, PROJECT_FILE, file)));
        files.into_iter().find(|(kind, name, file)| !is_official(*kind, name, file)).map(|(.., file)| file)
    }

    pub(crate) async fn has_protected_secret(&self, db: &mut Reader, project: &str) -> Result<bool> {
        Ok(self.unapplied.is_none() && is_any_protected(db, project, self.secrets()).await?)
    }

    /// The most that the run's nodes may reach.
    pub(crate) async fn network(&self, db: &mut Reader, starter: &Starter, project: &str) -> Result<Option<Network>> {
        let own = self.procedure.project.network.clone();
        let is_a_person = starter.permissions.is_none();
        if is_a_person && Right::ChooseNetwork.is_had_by(starter.role) {
            return Ok(own);
        }
        Ok(applied_project(db, project).await?.and_then(|file| file.network).or(own))
    }
}

impl Work<'_> {
    /// A retry, an answer, an overrule or a send-back of one's own choice takes a run off the way that a maintainer
    /// applied, or puts words before it that nobody approved.
    pub(crate) async fn authorize_detour(&mut self, caller: &Caller, run: &Run) -> Result<()> {
        let detour = Action::In(&run.project, DETOUR);
        if !caller.may(detour) && self.has_protected_secret(&run.family).await? {
            caller.authorize(detour)?;
        }
        Ok(())
    }

    pub(crate) async fn has_protected_secret(&mut self, family: &str) -> Result<bool> {
        let (run, spec) = (run_named(&mut self.db, family).await?, self.db.run_spec(family).await?);
        if spec.unapplied.is_some() {
            return Ok(false);
        }
        let mut names = BTreeSet::new();
        for digest in spec.callable.iter().map(|sop| &sop.digest).chain([&run.sop_digest]) {
            let pinned = match Pinned::load(&mut self.db, &run.project, digest, spec.clone()).await {
                // It cannot run either.
                Err(Error::InvalidDefinition(_)) => continue,
                loaded => loaded?,
            };
            let Procedure { sop, project, .. } = &pinned.procedure;
            names.extend(sop.nodes.values().flat_map(|node| project.secrets_for(node)).cloned());
        }
        is_any_protected(&mut self.db, &run.project, names).await
    }
}

pub(crate) async fn is_any_protected(db: &mut Reader, project: &str, secrets: BTreeSet<String>) -> Result<bool> {
    for name in secrets {
        if db.sealed_secret(project, &name).await?.is_some_and(|sealed| sealed.secret.protected) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn stem(file: &DefinitionFile) -> &str {
    Path::new(&file.path).file_stem().and_then(|name| name.to_str()).unwrap_or_default()
}

fn built_in(kind: DefinitionKind, name: &str) -> Option<&'static [u8]> {
    let found = match kind {
        DefinitionKind::Sop => baton_catalog::sops().find(|sop| sop.name == name),
        DefinitionKind::Role => baton_catalog::roles().find(|role| role.name == name),
        DefinitionKind::Skill | DefinitionKind::Project => None,
    };
    found.map(|definition| definition.content)
}
