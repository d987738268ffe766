//! A task or a trigger keeps the definitions that came with it, and is made into a run among those that are applied by then.

use std::collections::BTreeMap;

use baton_sop::{Project, TaskType, UserRole};
use baton_store::Reader;
use baton_store::specs::{PinnedSop, RunSpec};
use baton_store::tasks::{PinnedFile, PinnedShelf, Recipe, SopOfTask};

use crate::access::Right;
use crate::runs::Selection;
use crate::storage::base_of;
use crate::work::Work;
use crate::{Caller, DefinitionFile, Error, NewRun, Result, Run, Shelf, SopChoice};

impl Work<'_> {
    /// Takes a request's definitions, sources and inputs into a recipe, which keeps its SOP and its inputs if the
    /// request has none. Returns the holders of the sources' history.
    pub(crate) async fn fill_recipe(
        &mut self,
        caller: &Caller,
        project: &str,
        recipe: &mut Recipe,
        run: NewRun,
    ) -> Result<Vec<String>> {
        let NewRun { sop, definitions, inputs, sources, author, approve_in_advance, caps, .. } = run;
        if approve_in_advance || !caps.is_empty() {
            return Err(Error::Invalid(
                "the `run` of a task, a trigger or a chat takes no `approve_in_advance` or `budget`".into(),
            ));
        }
        let has_earlier_files = sop.is_none() && matches!(recipe.sop, SopOfTask::File(_));
        match sop {
            Some(SopChoice::Name(name)) => recipe.sop = SopOfTask::Name(name),
            Some(SopChoice::File(file)) => recipe.sop = SopOfTask::File(self.pin_file(project, file).await?),
            None => {}
        }
        let Shelf { sops, files, roles, skills, project: project_file } = definitions;
        let mut shelf = PinnedShelf::default();
        for (pinned, named) in [(&mut shelf.sops, sops), (&mut shelf.roles, roles), (&mut shelf.skills, skills)] {
            for (name, file) in named {
                pinned.insert(name, self.pin_file(project, file).await?);
            }
        }
        for file in files {
            shelf.files.push(self.pin_file(project, file).await?);
        }
        if has_earlier_files {
            shelf.files.append(&mut recipe.shelf.files);
        }
        if let Some(file) = project_file {
            shelf.project = Some(self.pin_file(project, file).await?);
        }
        let mut base = base_of(&mut self.db, project, sources).await?;
        if base.homes.values().any(|home| home.pull_request().is_some()) {
            return Err(Error::Invalid(
                "only a single run starts from a pull request: name its branch with `--ref`".into(),
            ));
        }
        let holders = self.claim_base(project, &mut base).await?;
        (recipe.shelf, recipe.base, recipe.author) = (shelf, base, author);
        (recipe.starter, recipe.merged) = (caller.as_starter(project), None);
        let role = if matches!(caller, Caller::Sandbox { .. }) { UserRole::Member } else { recipe.starter.role };
        // An SOP that stays is still its author's.
        recipe.highest_role = if has_earlier_files { role.min(recipe.highest_role) } else { role };
        recipe.inputs.extend(inputs);
        Ok(holders.into_iter().collect())
    }

    async fn pin_file(
        &mut self,
        project: &str,
        DefinitionFile { path, content }: DefinitionFile,
    ) -> Result<PinnedFile> {
        Ok(PinnedFile { path, digest: self.pin(project, &content).await? })
    }
}

/// The role that its starter may use now. `remedy` is for one who has none.
pub(crate) async fn role_to_start_in(
    db: &mut Reader,
    project: &str,
    recipe: &Recipe,
    remedy: &str,
) -> Result<UserRole> {
    let Recipe { starter, highest_role, .. } = recipe;
    let present = db.role_of(&starter.name, project).await?;
    let Some(present) = present.filter(|role| Right::StartRuns.is_had_by(*role)) else {
        return Err(Error::Forbidden(format!("{} may no longer start runs: {remedy}", starter.name)));
    };
    Ok(present.min(starter.role).min(*highest_role))
}

/// The definitions that a run has pinned, with those that it may call.
pub(crate) async fn selection_of_run(db: &mut Reader, run: &Run, spec: &RunSpec) -> Result<Selection> {
    let file = |path: &str, digest: &str| PinnedFile { path: path.to_owned(), digest: digest.to_owned() };
    let by_name = |digests: &BTreeMap<String, String>| {
        digests.iter().map(|(name, digest)| (name.clone(), file(name, digest))).collect()
    };
    let mut shelf = PinnedShelf {
        roles: by_name(&spec.roles),
        skills: by_name(&spec.skills),
        project: spec.project_file.as_ref().map(|digest| file("project.yaml", digest)),
        ..PinnedShelf::default()
    };
    for PinnedSop { name, path, digest } in &spec.callable {
        match name {
            Some(name) => drop(shelf.sops.insert(name.clone(), file(path, digest))),
            None => shelf.files.push(file(path, digest)),
        }
    }
    let recipe = Recipe { sop: SopOfTask::File(file(&spec.sop_path, &run.sop_digest)), shelf, ..Recipe::default() };
    let mut selection = selection_for(db, &run.project, &recipe, TaskType::default()).await?;
    selection.unapplied.clone_from(&spec.unapplied);
    Ok(selection)
}

/// The definitions that its run would have now. `task_type` names the SOP if the recipe does not.
pub(crate) async fn selection_for(
    db: &mut Reader,
    project: &str,
    recipe: &Recipe,
    task_type: TaskType,
) -> Result<Selection> {
    let PinnedShelf { sops, files, roles, skills, project: project_file } = &recipe.shelf;
    let mut shelf = Shelf {
        sops: read_named(db, project, sops).await?,
        roles: read_named(db, project, roles).await?,
        skills: read_named(db, project, skills).await?,
        ..Shelf::default()
    };
    for file in files {
        shelf.files.push(read(db, project, file).await?);
    }
    if let Some(file) = project_file {
        shelf.project = Some(read(db, project, file).await?);
    }
    let own = match &recipe.sop {
        SopOfTask::OfItsType => None,
        SopOfTask::Name(name) => Some(SopChoice::Name(name.clone())),
        SopOfTask::File(file) => Some(SopChoice::File(read(db, project, file).await?)),
    };
    let of_type = |settings: &Project| SopChoice::Name(settings.task_sops.of(task_type).to_owned());
    Selection::make(db, project, |settings| own.unwrap_or_else(|| of_type(settings)), shelf).await
}

async fn read(db: &mut Reader, project: &str, PinnedFile { path, digest }: &PinnedFile) -> Result<DefinitionFile> {
    Ok(DefinitionFile { path: path.clone(), content: db.definition(project, digest).await?.into() })
}

async fn read_named(
    db: &mut Reader,
    project: &str,
    pinned: &BTreeMap<String, PinnedFile>,
) -> Result<BTreeMap<String, DefinitionFile>> {
    let mut files = BTreeMap::new();
    for (name, file) in pinned {
        files.insert(name.clone(), read(db, project, file).await?);
    }
    Ok(files)
}
