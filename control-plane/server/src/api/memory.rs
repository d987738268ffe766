use baton_proto::v1;
use baton_proto::v1::memory_service_server::MemoryService;
use baton_service::{LessonChanges, PageRequest, Recalled};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{ToProto, lesson_query, new_lesson, non_empty, required};

#[tonic::async_trait]
impl MemoryService for Api {
    async fn add_lesson(&self, request: Request<v1::AddLessonRequest>) -> Reply<v1::AddLessonResponse> {
        let (caller, v1::AddLessonRequest { project, lesson }) = admitted(request)?;
        let new = new_lesson(required(lesson, "lesson")?);
        let (lesson, merged) = self.plane.add_lesson(&caller, &project, new).await.map_err(status)?;
        reply(v1::AddLessonResponse { lesson: Some(lesson.into_proto()), merged })
    }

    async fn list_lessons(&self, request: Request<v1::ListLessonsRequest>) -> Reply<v1::ListLessonsResponse> {
        let (caller, request) = admitted(request)?;
        let (query, page) =
            (lesson_query(&request), PageRequest { size: request.page_size, token: request.page_token });
        let page = self.plane.lessons(&caller, &request.project, query, page).await.map_err(status)?;
        reply(v1::ListLessonsResponse { lessons: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn get_lesson(&self, request: Request<v1::GetLessonRequest>) -> Reply<v1::GetLessonResponse> {
        let (caller, v1::GetLessonRequest { project, lesson }) = admitted(request)?;
        let lesson = self.plane.lesson(&caller, &project, &lesson).await.map_err(status)?;
        reply(v1::GetLessonResponse { lesson: Some(lesson.into_proto()) })
    }

    async fn update_lesson(&self, request: Request<v1::UpdateLessonRequest>) -> Reply<v1::UpdateLessonResponse> {
        let (caller, request) = admitted(request)?;
        let changes = LessonChanges {
            text: request.text,
            reason: request.reason,
            is_pinned: request.pinned,
            is_locked: request.locked,
            is_helpful: request.helpful,
            approves: request.approve,
        };
        let lesson = self.plane.change_lesson(&caller, &request.project, &request.lesson, changes).await;
        reply(v1::UpdateLessonResponse { lesson: Some(lesson.map_err(status)?.into_proto()) })
    }

    async fn revoke_lesson(&self, request: Request<v1::RevokeLessonRequest>) -> Reply<v1::RevokeLessonResponse> {
        let (caller, v1::RevokeLessonRequest { project, lesson, reason }) = admitted(request)?;
        let recall = self.plane.revoke_lesson(&caller, &project, &lesson, &reason).await.map_err(status)?;
        reply(v1::RevokeLessonResponse { recall: Some(recall.into_proto()) })
    }

    async fn list_uses(&self, request: Request<v1::ListUsesRequest>) -> Reply<v1::ListUsesResponse> {
        let (caller, request) = admitted(request)?;
        let playbook = Recalled::Playbook { role: request.role, version: request.version };
        let recalled = non_empty(request.lesson).map_or(playbook, Recalled::Lesson);
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.uses(&caller, &request.project, recalled, page).await.map_err(status)?;
        reply(v1::ListUsesResponse { uses: page.items.into_proto(), next_page_token: page.next_token })
    }
}
