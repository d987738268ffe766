//! Deployments.

use baton_proto::v1;
use baton_service::{Contents, Deployment, DeploymentState};
use tonic::Status;

use super::{FromNumber, ToProto, required};

same_variants!(DeploymentState { Deploying, Verified, RolledBack, Failed });

pub(crate) fn deployment_state(number: i32) -> Result<DeploymentState, Status> {
    required(DeploymentState::from_number(number), "deployment.state")
}

impl ToProto for Deployment {
    type Message = v1::Deployment;

    fn into_proto(self) -> v1::Deployment {
        let Self { environment, commit, run, contents: Contents { version, notes, tasks }, .. } = self;
        let (state, update_time) = (self.state.into_proto(), Some(self.update_time.into_proto()));
        v1::Deployment { environment, version, state, notes, tasks, commit, run, update_time }
    }
}
