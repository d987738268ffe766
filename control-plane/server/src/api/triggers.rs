use baton_engine::trigger::Occasion;
use baton_proto::v1;
use baton_proto::v1::trigger_service_server::TriggerService;
use baton_service::{PageRequest, Put};
use tonic::Request;

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, new_trigger};

#[tonic::async_trait]
impl TriggerService for Api {
    async fn put_trigger(&self, request: Request<v1::PutTriggerRequest>) -> Reply<v1::PutTriggerResponse> {
        let (caller, request) = admitted(request)?;
        let Put { value: (trigger, webhook), was_replaced: replaced } =
            self.plane.put_trigger(&caller, new_trigger(request)?).await.map_err(status)?;
        reply(v1::PutTriggerResponse {
            trigger: Some(trigger.into_proto()),
            webhook: self.addressed(webhook),
            replaced,
        })
    }

    async fn list_triggers(&self, request: Request<v1::ListTriggersRequest>) -> Reply<v1::ListTriggersResponse> {
        let (caller, v1::ListTriggersRequest { project, page_size: size, page_token: token }) = admitted(request)?;
        let page = self.plane.triggers(&caller, &project, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListTriggersResponse { triggers: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn predict_trigger(&self, request: Request<v1::PredictTriggerRequest>) -> Reply<v1::PredictTriggerResponse> {
        let (caller, v1::PredictTriggerRequest { project, name, from, count }) = admitted(request)?;
        let predicted = self.plane.trigger_times(&caller, &project, &name, from.into_domain(), count as usize).await;
        let (trigger, times) = predicted.map_err(status)?;
        let zone = if let Occasion::Cron(cron) = trigger.terms.occasion { cron.zone } else { "UTC".to_owned() };
        reply(v1::PredictTriggerResponse { times: times.into_proto(), zone })
    }

    async fn list_firings(&self, request: Request<v1::ListFiringsRequest>) -> Reply<v1::ListFiringsResponse> {
        let (caller, v1::ListFiringsRequest { project, trigger, page_size: size, page_token: token }) =
            admitted(request)?;
        let page =
            self.plane.firings(&caller, &project, &trigger, PageRequest { size, token }).await.map_err(status)?;
        reply(v1::ListFiringsResponse { firings: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn fire_trigger(&self, request: Request<v1::FireTriggerRequest>) -> Reply<v1::FireTriggerResponse> {
        let (caller, v1::FireTriggerRequest { project, name, request_id }) = admitted(request)?;
        self.plane.fire_trigger(&caller, &project, &name, &request_id).await.map_err(status)?;
        reply(v1::FireTriggerResponse {})
    }

    async fn pause_trigger(&self, request: Request<v1::PauseTriggerRequest>) -> Reply<v1::PauseTriggerResponse> {
        let (caller, v1::PauseTriggerRequest { project, name }) = admitted(request)?;
        self.plane.pause_trigger(&caller, &project, &name, true).await.map_err(status)?;
        reply(v1::PauseTriggerResponse {})
    }

    async fn resume_trigger(&self, request: Request<v1::ResumeTriggerRequest>) -> Reply<v1::ResumeTriggerResponse> {
        let (caller, v1::ResumeTriggerRequest { project, name }) = admitted(request)?;
        self.plane.pause_trigger(&caller, &project, &name, false).await.map_err(status)?;
        reply(v1::ResumeTriggerResponse {})
    }

    async fn remove_trigger(&self, request: Request<v1::RemoveTriggerRequest>) -> Reply<v1::RemoveTriggerResponse> {
        let (caller, v1::RemoveTriggerRequest { project, name }) = admitted(request)?;
        self.plane.remove_trigger(&caller, &project, &name).await.map_err(status)?;
        reply(v1::RemoveTriggerResponse {})
    }
}
