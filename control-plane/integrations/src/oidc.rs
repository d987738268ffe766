//! A client of an OpenID Connect provider: the authorization code flow, with PKCE.

use std::collections::BTreeMap;
use std::pin::Pin;

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
    CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::api::{MAX_REPLY_BYTES, is_loopback, read_up_to, root_cause};
use crate::{Connector, Error, Result};

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type TokenWithAllClaims = IdToken<Claims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

/// How Baton is known to the provider.
#[derive(Clone)]
pub struct Registration {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    /// Beside `openid`.
    pub scopes: Vec<String>,
    pub name_claim: String,
    pub groups_claim: String,
}

/// The secrets of one sign-in.
pub struct Challenge {
    pub state: String,
    pub nonce: String,
    /// From 43 to 128 letters and digits.
    pub verifier: String,
}

pub struct Identity {
    pub subject: String,
    /// Empty if the provider tells none.
    pub name: String,
    pub groups: Vec<String>,
}

pub struct Provider<'a> {
    client: Client,
    registration: &'a Registration,
    connector: &'a Connector,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Claims {
    #[serde(flatten)]
    by_name: BTreeMap<String, Value>,
}

impl AdditionalClaims for Claims {}

impl Connector {
    /// It reads the provider's keys anew, so that one which it has just changed is known.
    pub async fn provider<'a>(&'a self, registration: &'a Registration, way_back: &Url) -> Result<Provider<'a>> {
        let issuer = IssuerUrl::new(registration.issuer.clone()).map_err(|error| unusable("its address", &error))?;
        let metadata = CoreProviderMetadata::discover_async(issuer, self).await;
        let metadata = metadata.map_err(|error| unusable("its configuration", &error))?;
        let id = ClientId::new(registration.client_id.clone());
        let client =
            CoreClient::from_provider_metadata(metadata, id, registration.client_secret.clone().map(ClientSecret::new));
        Ok(Provider {
            client: client.set_redirect_uri(RedirectUrl::from_url(way_back.clone())),
            registration,
            connector: self,
        })
    }
}

impl Provider<'_> {
    pub fn page_for(&self, Challenge { state, nonce, verifier }: Challenge) -> Url {
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let request = self.client.authorize_url(flow, || CsrfToken::new(state), || Nonce::new(nonce));
        let proof = PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(verifier));
        request.add_scopes(self.registration.scopes.iter().cloned().map(Scope::new)).set_pkce_challenge(proof).url().0
    }

    pub async fn identify(&self, code: String, Challenge { nonce, verifier, .. }: Challenge) -> Result<Identity> {
        let exchange = self.client.exchange_code(AuthorizationCode::new(code));
        let exchange = exchange.map_err(|error| unusable("its configuration", &error))?;
        let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(verifier)).request_async(self.connector).await;
        let tokens = tokens.map_err(|error| unusable("its code", &error))?;

        let token = tokens.id_token().map(ToString::to_string).unwrap_or_default().parse::<TokenWithAllClaims>();
        let token = token.map_err(|error| unusable("its ID token", &error))?;
        let verified = token.claims(&self.client.id_token_verifier(), &Nonce::new(nonce));
        let verified = verified.map_err(|error| unusable("its ID token", &error))?;

        let Registration { name_claim, groups_claim, .. } = self.registration;
        let mut claims = Claims::of(verified);
        // Some providers keep their ID tokens small.
        if [name_claim, groups_claim].into_iter().any(|name| claims.words(name).is_empty())
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let more: UserInfoClaims<Claims, CoreGenderClaim> =
                request.request_async(self.connector).await.map_err(|error| unusable("its user info", &error))?;
            let missing: Vec<_> =
                Claims::of(&more).by_name.into_iter().filter(|(name, _)| claims.words(name).is_empty()).collect();
            claims.by_name.extend(missing);
        }
        Ok(Identity {
            subject: verified.subject().to_string(),
            name: claims.words(name_claim).pop().unwrap_or_default(),
            groups: claims.words(groups_claim),
        })
    }
}

impl Claims {
    /// With the standard ones too.
    fn of(claims: &impl Serialize) -> Self {
        serde_json::to_value(claims).and_then(serde_json::from_value).unwrap_or_default()
    }

    fn words(&self, name: &str) -> Vec<String> {
        match self.by_name.get(name) {
            Some(Value::String(word)) => vec![word.clone()],
            Some(Value::Array(words)) => words.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }
}

impl<'a> AsyncHttpClient<'a> for Connector {
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse>> + Send + 'a>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let unreachable = |error| Error::Unavailable(root_cause(error));
            let request = reqwest::Request::try_from(request).map_err(unreachable)?;
            if !is_private(request.url()) {
                return Err(Error::Refused(format!("{} is not HTTPS", request.url())));
            }
            let reply = self.transport.client_for(request.url())?.execute(request).await.map_err(unreachable)?;
            let (status, headers) = (reply.status(), reply.headers().clone());
            let too_large = || Error::Refused(format!("a reply has more than {} MiB", MAX_REPLY_BYTES >> 20));
            let body = read_up_to(reply, MAX_REPLY_BYTES).await.map_err(unreachable)?.ok_or_else(too_large)?;
            let mut response = HttpResponse::new(body);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        })
    }
}

/// Whether nobody on the way can read or change what is sent there.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn unusable(what: &str, error: &dyn std::error::Error) -> Error {
    let causes: Vec<_> = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    Error::Refused(format!("the provider cannot sign you in, since {what} is of no use: {}", causes.join(": ")))
}
