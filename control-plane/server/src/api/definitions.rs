use baton_proto::v1;
use baton_proto::v1::definition_service_server::DefinitionService;
use baton_service::{NewDefinition, PageRequest};
use tonic::{Request, Status};

use super::{Api, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, definition_name, non_zero, required};

#[tonic::async_trait]
impl DefinitionService for Api {
    async fn apply_definitions(
        &self,
        request: Request<v1::ApplyDefinitionsRequest>,
    ) -> Reply<v1::ApplyDefinitionsResponse> {
        let (caller, request) = admitted(request)?;
        let new = |v1::NewDefinition { definition, file, replaces_version }| {
            let (kind, name) = definition_name(definition)?;
            Ok(NewDefinition { kind, name, file: required(file, "file")?.into_domain(), replaces_version })
        };
        let definitions = request.definitions.into_iter().map(new).collect::<Result<_, Status>>()?;
        let change = (definitions, request.reason.as_str());
        let added = self.plane.apply_definitions(&caller, &request.project, change, request.validate_only).await;
        reply(v1::ApplyDefinitionsResponse { added: added.map_err(status)?.into_proto() })
    }

    async fn list_definitions(
        &self,
        request: Request<v1::ListDefinitionsRequest>,
    ) -> Reply<v1::ListDefinitionsResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.definitions(&caller, &request.project, page).await.map_err(status)?;
        reply(v1::ListDefinitionsResponse { definitions: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn list_definition_versions(
        &self,
        request: Request<v1::ListDefinitionVersionsRequest>,
    ) -> Reply<v1::ListDefinitionVersionsResponse> {
        let (caller, request) = admitted(request)?;
        let (kind, name) = definition_name(request.definition)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page =
            self.plane.definition_versions(&caller, &request.project, (kind, &name), page).await.map_err(status)?;
        reply(v1::ListDefinitionVersionsResponse {
            versions: page.items.into_proto(),
            next_page_token: page.next_token,
        })
    }

    async fn get_definition(&self, request: Request<v1::GetDefinitionRequest>) -> Reply<v1::GetDefinitionResponse> {
        let (caller, request) = admitted(request)?;
        let (kind, name) = definition_name(request.definition)?;
        let number = non_zero(request.version);
        let (version, content) =
            self.plane.definition(&caller, &request.project, (kind, &name), number).await.map_err(status)?;
        reply(v1::GetDefinitionResponse { version: Some(version.into_proto()), content: content.into() })
    }

    async fn list_catalog(&self, request: Request<v1::ListCatalogRequest>) -> Reply<v1::ListCatalogResponse> {
        let (caller, request) = admitted(request)?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let page = self.plane.catalog(&caller, &request.project, page).await.map_err(status)?;
        reply(v1::ListCatalogResponse { entries: page.items.into_proto(), next_page_token: page.next_token })
    }

    async fn resolve_definition(
        &self,
        request: Request<v1::ResolveDefinitionRequest>,
    ) -> Reply<v1::ResolveDefinitionResponse> {
        let (caller, request) = admitted(request)?;
        let key = definition_name(request.definition)?;
        let mut entry = self.plane.resolve_definition(&caller, &request.project, key).await.map_err(status)?;
        let content = std::mem::take(&mut entry.content).into();
        reply(v1::ResolveDefinitionResponse { entry: Some(entry.into_proto()), content })
    }

    async fn check_definition(
        &self,
        request: Request<v1::CheckDefinitionRequest>,
    ) -> Reply<v1::CheckDefinitionResponse> {
        let (caller, v1::CheckDefinitionRequest { project, definition, content }) = admitted(request)?;
        let (kind, name) = definition_name(definition)?;
        let mistakes = self.plane.check_definition(&caller, &project, (kind, &name), content).await.map_err(status)?;
        reply(v1::CheckDefinitionResponse { mistakes: mistakes.into_proto() })
    }
}
