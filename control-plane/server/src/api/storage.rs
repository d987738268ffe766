use baton_proto::v1::blob_service_server::BlobService;
use baton_proto::v1::bundle_service_server::BundleService;
use baton_proto::v1::{
    AddBundleRequest, AddBundleResponse, DownloadBlobRequest, DownloadBlobResponse, DownloadSharedBlobRequest,
    DownloadSharedBlobResponse, EnsureRepositoryRequest, EnsureRepositoryResponse, FindMissingBlobsRequest,
    FindMissingBlobsResponse, GetBundleRequest, GetBundleResponse, ShareBlobRequest, ShareBlobResponse,
    UploadBlobRequest, UploadBlobResponse,
};
use baton_service::{Error, Place};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Streaming};

use super::{Api, Replies, Reply, admitted, reply, status};
use crate::convert::{FromProto, ToProto, required};

#[tonic::async_trait]
impl BlobService for Api {
    type DownloadBlobStream = Replies<DownloadBlobResponse>;
    type DownloadSharedBlobStream = Replies<DownloadSharedBlobResponse>;

    async fn upload_blob(&self, request: Request<Streaming<UploadBlobRequest>>) -> Reply<UploadBlobResponse> {
        let (caller, mut messages) = admitted(request)?;
        let UploadBlobRequest { project, repository_id: repository, lease, digest, data } =
            required(messages.message().await?, "digest")?;
        let rest = messages
            .map_ok(|message| message.data)
            .map_err(|broken| Error::Invalid(format!("the upload broke off: {}", broken.message())));
        let pieces = stream::iter([Ok(data)]).chain(rest);
        let place = Place { project, repository, lease: lease.into_domain() };
        reply(UploadBlobResponse {
            size: self.plane.upload_blob(&caller, place, digest, pieces).await.map_err(status)?,
        })
    }

    async fn download_blob(&self, request: Request<DownloadBlobRequest>) -> Reply<Self::DownloadBlobStream> {
        let (caller, DownloadBlobRequest { project, lease, digest }) = admitted(request)?;
        let place = Place { project, repository: String::new(), lease: lease.into_domain() };
        let pieces = self.plane.download_blob(&caller, place, &digest).await.map_err(status)?;
        self.stream_to(caller, pieces.map_ok(|data| DownloadBlobResponse { data }))
    }

    async fn share_blob(&self, request: Request<ShareBlobRequest>) -> Reply<ShareBlobResponse> {
        let (caller, ShareBlobRequest { project, digest }) = admitted(request)?;
        reply(ShareBlobResponse { pass: self.plane.share_blob(&caller, &project, &digest).map_err(status)? })
    }

    async fn download_shared_blob(
        &self,
        request: Request<DownloadSharedBlobRequest>,
    ) -> Reply<Self::DownloadSharedBlobStream> {
        let pieces = self.plane.download_shared_blob(&request.into_inner().pass).await.map_err(status)?;
        reply(pieces.map_ok(|data| DownloadSharedBlobResponse { data }).map_err(status).boxed())
    }

    async fn find_missing_blobs(&self, request: Request<FindMissingBlobsRequest>) -> Reply<FindMissingBlobsResponse> {
        let (caller, FindMissingBlobsRequest { project, repository_id: repository, lease, digests }) =
            admitted(request)?;
        let place = Place { project, repository, lease: lease.into_domain() };
        let digests = self.plane.missing_blobs(&caller, place, digests).await.map_err(status)?;
        reply(FindMissingBlobsResponse { digests })
    }
}

#[tonic::async_trait]
impl BundleService for Api {
    async fn ensure_repository(&self, request: Request<EnsureRepositoryRequest>) -> Reply<EnsureRepositoryResponse> {
        let (caller, request) = admitted(request)?;
        let ensured = self.plane.ensure_repository(&caller, &request.project, &request.key).await;
        let (repository_id, commits) = ensured.map_err(status)?;
        reply(EnsureRepositoryResponse { repository_id, commits })
    }

    async fn add_bundle(&self, request: Request<AddBundleRequest>) -> Reply<AddBundleResponse> {
        let (caller, AddBundleRequest { project, lease, bundle }) = admitted(request)?;
        let bundle = required(bundle, "bundle")?.into_domain();
        let place = Place { project, repository: bundle.repository.clone(), lease: lease.into_domain() };
        self.plane.add_bundle(&caller, place, bundle).await.map_err(status)?;
        reply(AddBundleResponse {})
    }

    async fn get_bundle(&self, request: Request<GetBundleRequest>) -> Reply<GetBundleResponse> {
        let (caller, GetBundleRequest { project, repository_id: repository, lease, commit }) = admitted(request)?;
        let place = Place { project, repository, lease: lease.into_domain() };
        let bundle = self.plane.bundle(&caller, place, &commit).await.map_err(status)?;
        reply(GetBundleResponse { bundle: Some(bundle.into_proto()) })
    }
}
