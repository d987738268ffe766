//! What a task gives its run.

use baton_engine::Object;
use baton_sop::{Sop, TaskType};
use baton_store::Reader;
use baton_store::tasks::Recipe;

use crate::recipes::selection_for;
use crate::runs::{Selection, checked_inputs};
use crate::{Brief, Result, Task};

pub(super) const GOAL: &str = "goal";

/// The definitions and the inputs that its run would have now. Gives the task its SOP's name and columns.
pub(super) async fn select(db: &mut Reader, task: &mut Task, recipe: &Recipe) -> Result<(Selection, Object)> {
    let selection = selection_for(db, &task.project, recipe, task.brief.r#type).await?;
    let sop = &selection.procedure.sop;
    let inputs = inputs_for(sop, recipe, &task.brief)?;
    (task.sop, task.card.columns) = (sop.name.clone(), sop.columns.names.clone());
    Ok((selection, inputs))
}

/// Fails for a recipe that no task of this type could be made from.
pub(crate) async fn check_recipe(db: &mut Reader, project: &str, recipe: &Recipe, r#type: TaskType) -> Result<()> {
    let selection = selection_for(db, project, recipe, r#type).await?;
    inputs_for(&selection.procedure.sop, recipe, &Brief::default()).map(drop)
}

pub(crate) fn inputs_for(sop: &Sop, recipe: &Recipe, brief: &Brief) -> Result<Object> {
    let mut inputs = recipe.inputs.clone();
    if sop.inputs.contains_key(GOAL) {
        inputs.entry(GOAL).or_insert(goal_of(brief).into());
    }
    checked_inputs(sop, &inputs)
}

pub(super) fn goal_of(Brief { title, description, .. }: &Brief) -> String {
    format!("{title}\n\n{description}").trim_end().to_owned()
}
