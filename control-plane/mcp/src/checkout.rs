//! What a run starts from: a registered repository, or the checkout that the editor works in.

use baton_proto::v1::create_run_request::Sop;
use baton_proto::v1::{CreateRunRequest, RunSource, TaskType};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot;

use crate::{Audience, Refusal, Result, Server};

/// Asks for a commit of the checkout to be uploaded.
pub struct UploadRequest {
    /// `None` for that of the type.
    pub sop: Option<String>,
    pub task_type: TaskType,
    /// `None` for HEAD.
    pub revision: Option<String>,
    pub reply: oneshot::Sender<std::result::Result<Upload, String>>,
}

#[derive(Default)]
pub struct Upload {
    /// With the checkout's definitions.
    pub request: CreateRunRequest,
    pub uncommitted_files: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Source {
    /// The name of a registered repository. Leave it out for the checkout that you work in, without what is uncommitted.
    #[serde(default)]
    pub repository: String,
    /// A branch, tag or commit. Leave it out for the checkout's HEAD, or the registered repository's default branch.
    #[serde(default)]
    pub revision: String,
}

impl Server {
    /// `sop` is empty for that of the type.
    pub(crate) async fn upload(&self, source: Source, sop: String, task_type: TaskType) -> Result<Upload> {
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let Source { repository, revision } = source;
        let sources = match &self.audience {
            _ if !repository.is_empty() => vec![RunSource { repository, revision, ..RunSource::default() }],
            Audience::Editor { checkout: Some(checkout), .. } => {
                let (reply, answer) = oneshot::channel();
                // If it is not taken, `answer` says so.
                let _ =
                    checkout.send(UploadRequest { sop: given(sop), task_type, revision: given(revision), reply }).await;
                return answer.await.map_err(|_| Refusal::from("the server is stopping"))?.map_err(Refusal);
            }
            _ if !revision.is_empty() => return Err("this server has no checkout: name a `repository`".into()),
            _ => Vec::new(),
        };
        let (project, sop) = (self.project.clone(), given(sop).map(Sop::SopName));
        Ok(Upload { request: CreateRunRequest { project, sop, sources, ..Default::default() }, uncommitted_files: 0 })
    }

    /// What its caller may not expect of it, as a sentence with a space before it.
    pub(crate) fn caveat(&self, upload: &Upload) -> String {
        match (upload.request.sources.is_empty(), &self.audience, upload.uncommitted_files) {
            (true, Audience::Lead(_), _) => " It starts from this chat's first commit, without your changes.".into(),
            (true, ..) => " It has no repository, so its workspace is empty.".into(),
            (false, _, 0) => String::new(),
            (false, _, count) => format!(" It lacks what is uncommitted, in {count} of your files."),
        }
    }
}
