use baton_proto::v1;
use baton_proto::v1::task_service_server::TaskService;
use baton_service::{CardMove, NewRun, PageRequest, TaskView};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{self, FromProto, ToProto};

#[tonic::async_trait]
impl TaskService for Api {
    async fn create_task(&self, request: Request<v1::CreateTaskRequest>) -> Reply<v1::CreateTaskResponse> {
        let (caller, mut request) = admitted(request)?;
        let run = NewRun {
            project: request.project.clone(),
            ..convert::run_of_task(request.run.take().unwrap_or_default())?
        };
        let (start, new) = (request.start, convert::new_task(request)?);
        let (task, existed) = self.plane.create_task(&caller, new, run, start).await.map_err(status)?;
        reply(v1::CreateTaskResponse { task: Some(task.into_proto()), existed })
    }

    async fn get_task(&self, request: Request<v1::GetTaskRequest>) -> Reply<v1::GetTaskResponse> {
        let (caller, request) = admitted(request)?;
        let TaskView { task, links, runs, criteria, base, pull_requests } =
            self.plane.task(&caller, &request.task).await.map_err(status)?;
        let (task, base) = (Some(task.into_proto()), Some(base.into_proto()));
        let (links, criteria, pull_requests) = (links.into_proto(), criteria.into_proto(), pull_requests.into_proto());
        reply(v1::GetTaskResponse { task, links, runs, criteria, base, pull_requests })
    }

    async fn list_tasks(&self, request: Request<v1::ListTasksRequest>) -> Reply<v1::ListTasksResponse> {
        let (caller, v1::ListTasksRequest { project, since, page_size, page_token }) = admitted(request)?;
        let (since, page) =
            (since.into_domain().unwrap_or_default(), PageRequest { size: page_size, token: page_token });
        let page = self.plane.tasks(&caller, &project, since, page).await.map_err(status)?;
        let short = |task| v1::Task { description: String::new(), criteria: Vec::new(), ..task };
        let tasks = page.items.into_proto().into_iter().map(short).collect();
        reply(v1::ListTasksResponse { tasks, next_page_token: page.next_token })
    }

    async fn update_task(&self, request: Request<v1::UpdateTaskRequest>) -> Reply<v1::UpdateTaskResponse> {
        let (caller, request) = admitted(request)?;
        let (key, changes) = (request.task.clone(), convert::task_changes(request)?);
        let task = self.plane.update_task(&caller, &key, changes).await.map_err(status)?;
        reply(v1::UpdateTaskResponse { task: Some(task.into_proto()) })
    }

    async fn move_task(&self, request: Request<v1::MoveTaskRequest>) -> Reply<v1::MoveTaskResponse> {
        let (caller, v1::MoveTaskRequest { task, column, reason, r#override }) = admitted(request)?;
        let wish = CardMove { column, reason, overrides: r#override };
        let task = self.plane.move_task(&caller, &task, wish).await.map_err(status)?;
        reply(v1::MoveTaskResponse { task: Some(task.into_proto()) })
    }

    async fn comment_on_task(&self, request: Request<v1::CommentOnTaskRequest>) -> Reply<v1::CommentOnTaskResponse> {
        let (caller, v1::CommentOnTaskRequest { task, request_id, text }) = admitted(request)?;
        self.plane.comment_on_task(&caller, &task, &request_id, &text).await.map_err(status)?;
        reply(v1::CommentOnTaskResponse {})
    }

    async fn attach_to_task(&self, request: Request<v1::AttachToTaskRequest>) -> Reply<v1::AttachToTaskResponse> {
        let (caller, v1::AttachToTaskRequest { task, name, content }) = admitted(request)?;
        self.plane.attach_to_task(&caller, &task, name, content).await.map_err(status)?;
        reply(v1::AttachToTaskResponse {})
    }

    async fn list_task_entries(
        &self,
        request: Request<v1::ListTaskEntriesRequest>,
    ) -> Reply<v1::ListTaskEntriesResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.task_entries(&caller, &request.task, page).await.map_err(status)?;
        reply(v1::ListTaskEntriesResponse { entries: page.items.into_proto(), next_page_token: page.next_token })
    }
}
