//! The choice of what a run starts from.

use baton_proto::v1::RunSource;
use maud::{Markup, html};

use crate::problem::Result;
use crate::session::Session;

pub async fn field(session: &Session) -> Result<Markup> {
    let repositories = session.api.repositories(&session.project).await?;
    Ok(html! {
        label {
            "Repository"
            select name="repository" {
                @for repository in repositories { option { (repository.name) } }
                option value="" { "None: an empty workspace" }
            }
        }
    })
}

/// `revision` is empty for the default branch.
pub fn chosen(repository: String, revision: String) -> Vec<RunSource> {
    Vec::from_iter((!repository.is_empty()).then(|| RunSource { repository, revision, ..Default::default() }))
}
