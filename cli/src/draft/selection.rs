//! The files that go with a new run, each checked before anything is started.

use std::collections::BTreeMap;
use std::path::Path;

use baton_proto::v1::create_run_request::Sop as SopChoice;
use baton_proto::v1::{CreateRunRequest, DefinitionFile, DefinitionKind};
use baton_sop::{Callee, Project, Role, Skill, is_path};

use crate::definitions::{Library, Missing, read, warn};
use crate::exit::usage;

/// The library in which names are looked up for an SOP. `folder` is in the repository that the run is for.
pub fn library_for(sop: &str, folder: &Path) -> Library {
    if is_path(sop) { Library::for_file(Path::new(sop), folder) } else { Library::around(folder) }
}

/// By its path or its name. `None` for an applied one.
pub fn find(library: &Library, sop: &str) -> anyhow::Result<Option<DefinitionFile>> {
    if is_path(sop) {
        return read(Path::new(sop)).map(Some);
    }
    let missing =
        |Missing(remedy)| usage(format!("there is no SOP `{sop}` in .baton/sops, applied or built in: {remedy}"));
    library.find_sop(&Callee::Name(sop.to_owned())).map_err(missing)
}

/// A request with the SOP, the library's roles, skills and SOPs, and the files that are called by path.
pub fn select(library: &Library, sop: &str, project: &Project) -> anyhow::Result<CreateRunRequest> {
    let mut request = CreateRunRequest::default();
    let mut warnings = Vec::new();
    for (name, path) in library.files(DefinitionKind::Role) {
        let file = read(&path)?;
        warnings.push(Role::load(&file.path, &file.content)?.warnings);
        request.roles.insert(name, file);
    }
    for (name, path) in library.files(DefinitionKind::Skill) {
        let file = read(&path)?;
        warnings.push(Skill::load(&file.path, &file.content)?.warnings);
        request.skills.insert(name, file);
    }
    for (name, path) in library.files(DefinitionKind::Sop) {
        request.sops.insert(name, read(&path)?);
    }
    let file = find(library, sop)?;
    request.sop = Some(match &file {
        Some(file) if is_path(sop) => SopChoice::SopFile(file.clone()),
        _ => SopChoice::SopName(sop.to_owned()),
    });

    let mut unread: Vec<_> = file.into_iter().collect();
    let mut by_path = BTreeMap::new();
    let mut seen: Vec<_> = unread.iter().map(|file| file.path.clone()).collect();
    while let Some(file) = unread.pop() {
        let loaded = library.load_sop(&file, project)?;
        for callee in loaded.value.calls().filter_map(|call| Some(Callee::of(call.sop.literal()?, &file.path))) {
            let Ok(Some(called)) = library.find_sop(&callee) else { continue };
            if matches!(callee, Callee::File(_)) {
                by_path.insert(called.path.clone(), called.clone());
            }
            if !seen.contains(&called.path) {
                seen.push(called.path.clone());
                unread.push(called);
            }
        }
        warnings.push(loaded.warnings);
    }
    request.called_files = by_path.into_values().collect();
    warnings.iter().for_each(warn);
    Ok(request)
}
