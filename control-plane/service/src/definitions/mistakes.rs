//! The mistakes in a text that is still being written.

use baton_sop::{Project, Report, Role, Severity, Skill};
use bytes::Bytes;

use super::Shelf;
use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, DefinitionKind, Result};

const MAX_MISTAKES: usize = 50;

pub struct Mistake {
    pub is_warning: bool,
    /// The line and the column. `None` if the text breaks another definition.
    pub place: Option<(usize, usize)>,
    pub message: String,
    pub remedy: String,
}

impl ControlPlane {
    pub async fn check_definition(
        &self,
        caller: &Caller,
        project: &str,
        (kind, name): (DefinitionKind, &str),
        content: Bytes,
    ) -> Result<Vec<Mistake>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let mut shelf = Shelf::default();
        shelf.add_applied(kind, name, content.clone());
        let shelf = shelf.complete(&mut self.store.read().await?, project).await?;

        let report = match kind {
            DefinitionKind::Sop => {
                shelf.load_with_warnings(shelf.sop_named(name)?, &shelf.setting()?).map(|it| it.warnings)
            }
            DefinitionKind::Role => Role::load(name, &content).map(|it| it.warnings),
            DefinitionKind::Skill => Skill::load(name, &content).map(|it| it.warnings),
            DefinitionKind::Project => Project::load(name, &content).map(|it| it.warnings),
        };
        let warnings = match report {
            Ok(warnings) => warnings,
            Err(errors) => return Ok(mistakes_in(&errors).collect()),
        };
        let harm = shelf.check_applied(&shelf.setting()?).err().map(|error| Mistake {
            is_warning: false,
            place: None,
            message: "this would break another definition".to_owned(),
            remedy: error.to_string(),
        });
        Ok(harm.into_iter().chain(mistakes_in(&warnings)).collect())
    }
}

fn mistakes_in(report: &Report) -> impl Iterator<Item = Mistake> {
    report.diagnostics().iter().take(MAX_MISTAKES).map(|diagnostic| Mistake {
        is_warning: diagnostic.severity == Severity::Warning,
        place: Some(report.position(diagnostic)),
        message: diagnostic.message.clone(),
        remedy: diagnostic.remedy.clone(),
    })
}
