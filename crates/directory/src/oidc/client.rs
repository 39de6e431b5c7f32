//! The requests to a provider whose endpoints and keys are known, and the checks of its tokens.

use onbeat_model::SignInFailure;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreErrorResponseType,
    CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm,
    CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret,
    ConfigurationError, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, IdToken,
    IdTokenClaims, Nonce, NonceVerifier, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, StandardErrorResponse, SubjectIdentifier,
    TokenResponse, UserInfoClaims, UserInfoError,
};

use super::claims::{Claims, OtherClaims};
use super::http::Http;
use super::{Pending, Renewal, Settings, SignedIn};
use crate::error::with_causes;
use crate::{DirectoryError, Person};

/// These are asked for only if the provider lists them, since some refuse a scope that they do not know.
const USUAL_SCOPES: [&str; 4] = ["profile", "email", "groups", "offline_access"];

type Endpoints = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type WholeIdToken = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;
type IdClaims = IdTokenClaims<OtherClaims, CoreGenderClaim>;
type TokenError = RequestTokenError<DirectoryError, StandardErrorResponse<CoreErrorResponseType>>;

pub struct Client<'a> {
    settings: &'a Settings,
    http: &'a Http,
    endpoints: Endpoints,
    scopes: Vec<String>,
}

impl<'a> Client<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        http: &'a Http,
        metadata: CoreProviderMetadata,
    ) -> Self {
        let scopes = settings
            .scopes
            .clone()
            .unwrap_or_else(|| usual_scopes(&metadata));
        let methods = metadata.token_endpoint_auth_methods_supported();
        let auth_type = if methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic))
        {
            AuthType::BasicAuth
        } else {
            AuthType::RequestBody
        };
        let id = ClientId::new(settings.client_id.clone());
        let secret = settings.client_secret.clone().map(ClientSecret::new);
        let endpoints = CoreClient::from_provider_metadata(metadata, id, secret)
            .set_auth_type(auth_type)
            .set_redirect_uri(RedirectUrl::from_url(settings.redirect_uri.clone()));
        Self {
            settings,
            http,
            endpoints,
            scopes,
        }
    }

    /// Gives the address to which the browser goes, and what it has to bring back.
    pub fn begin(&self) -> (String, Pending) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        // The library adds `openid` itself.
        let scopes = self.scopes.iter().filter(|scope| *scope != "openid");
        let mut request = self
            .endpoints
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.cloned().map(Scope::new))
            .set_pkce_challenge(challenge);
        for (name, value) in &self.settings.parameters {
            request = request.add_extra_param(name, value);
        }
        let (url, state, nonce) = request.url();
        let pending = Pending {
            state: state.secret().clone(),
            nonce: nonce.secret().clone(),
            verifier: verifier.secret().clone(),
        };
        (url.into(), pending)
    }

    pub(super) async fn redeem(
        &self,
        pending: Pending,
        code: &str,
    ) -> Result<SignedIn, DirectoryError> {
        let request = self
            .endpoints
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .map_err(no_token_endpoint)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(pending.verifier));
        let tokens = request
            .request_async(self.http)
            .await
            .map_err(token_error)?;
        let id_claims = self
            .verify(&tokens, &Nonce::new(pending.nonce))?
            .ok_or_else(|| DirectoryError::unusable("The provider sent no ID token."))?;
        let subject = id_claims.subject().clone();
        let person = self.person(subject, Some(id_claims), &tokens).await?;
        Ok(SignedIn {
            person,
            refresh_token: refresh_token_in(&tokens),
        })
    }

    /// Asks whether the provider still vouches for the person, and for their present groups.
    pub async fn renew(
        &self,
        subject: &str,
        refresh_token: String,
    ) -> Result<Renewal, DirectoryError> {
        let refresh_token = RefreshToken::new(refresh_token);
        let request = self
            .endpoints
            .exchange_refresh_token(&refresh_token)
            .map_err(no_token_endpoint)?;
        let tokens = match request.request_async(self.http).await {
            Ok(tokens) => tokens,
            Err(error) if is_invalid_grant(&error) => return Ok(Renewal::Refused),
            Err(error) => return Err(token_error(error)),
        };
        let subject = SubjectIdentifier::new(subject.to_owned());
        // No browser has handled this token, so it needs no nonce (OpenID Connect Core, 12.2).
        let person = match self.verify(&tokens, |_: Option<&Nonce>| Ok(())) {
            Ok(Some(claims)) if *claims.subject() != subject => Err(DirectoryError::new(
                SignInFailure::ForeignToken,
                "The ID token is another person's.",
            )),
            Ok(claims) => self.person(subject, claims, &tokens).await,
            Err(error) => Err(error),
        };
        Ok(Renewal::Accepted {
            replacement: refresh_token_in(&tokens),
            person,
        })
    }

    /// Checks the signature, issuer, audience, expiry and nonce of the ID token, if there is one.
    fn verify(
        &self,
        tokens: &CoreTokenResponse,
        nonce: impl NonceVerifier,
    ) -> Result<Option<IdClaims>, DirectoryError> {
        let Some(token) = tokens.id_token() else {
            return Ok(None);
        };
        // The token is read again, because the library's own type drops the claims that it does not know.
        let token: WholeIdToken = token.to_string().parse().map_err(|error| {
            DirectoryError::unusable(format!("The ID token cannot be read ({error})."))
        })?;
        let verifier = self
            .endpoints
            .id_token_verifier()
            .set_other_audience_verifier_fn(|_| true);
        let claims = token.into_claims(&verifier, nonce).map_err(|error| {
            let failure = match error {
                ClaimsVerificationError::Expired(_) => SignInFailure::ExpiredToken,
                ClaimsVerificationError::InvalidNonce(_) => SignInFailure::WrongNonce,
                _ => SignInFailure::ForeignToken,
            };
            DirectoryError::new(failure, with_causes(&error))
        })?;
        // A token may have other audiences beside Onbeat, if it says that it was issued to Onbeat.
        let is_ours = match claims.authorized_party() {
            Some(party) => party == self.endpoints.client_id(),
            None => claims.audiences().len() == 1,
        };
        if !is_ours {
            return Err(DirectoryError::new(
                SignInFailure::ForeignToken,
                "The ID token was issued to another client.",
            ));
        }
        Ok(Some(claims))
    }

    async fn person(
        &self,
        subject: SubjectIdentifier,
        id_claims: Option<IdClaims>,
        tokens: &CoreTokenResponse,
    ) -> Result<Person, DirectoryError> {
        let Settings {
            name_claims,
            groups_claim,
            ..
        } = self.settings;
        let mut claims = Claims::default();
        if let Some(id_claims) = &id_claims {
            claims.add(id_claims);
        }
        let has_best_name = name_claims
            .first()
            .is_some_and(|claim| claims.text(claim).is_some());
        if (!has_best_name || claims.names(groups_claim).is_none())
            && let Some(user_info) = self.user_info(&subject, tokens).await?
        {
            claims.add(&user_info);
        }
        let groups = match claims.names(groups_claim) {
            Some(groups) => groups,
            None if claims.is_distributed(groups_claim) => {
                return Err(DirectoryError::unusable(
                    "The person has too many groups for a token. Have the provider give only those that are assigned to Onbeat.",
                ));
            }
            // Providers leave the claim out for someone who is in no group.
            None if id_claims.is_some() => Vec::new(),
            None => {
                return Err(DirectoryError::unusable(format!(
                    "The provider gave neither an ID token nor the claim {groups_claim}."
                )));
            }
        };
        let name = name_claims
            .iter()
            .find_map(|claim| claims.text(claim))
            .ok_or_else(|| {
                DirectoryError::unusable(format!(
                    "The provider gave no claim {}.",
                    name_claims.join(" or ")
                ))
            })?;
        Person::new(subject.into(), name.to_owned(), groups)
    }

    async fn user_info(
        &self,
        subject: &SubjectIdentifier,
        tokens: &CoreTokenResponse,
    ) -> Result<Option<UserInfoClaims<OtherClaims, CoreGenderClaim>>, DirectoryError> {
        let Ok(request) = self
            .endpoints
            .user_info(tokens.access_token().clone(), Some(subject.clone()))
        else {
            return Ok(None);
        };
        match request.request_async(self.http).await {
            Ok(claims) => Ok(Some(claims)),
            Err(UserInfoError::Request(error)) => Err(error),
            Err(error) => Err(DirectoryError::unusable(format!(
                "The userinfo request failed ({}).",
                with_causes(&error)
            ))),
        }
    }
}

fn usual_scopes(metadata: &CoreProviderMetadata) -> Vec<String> {
    let is_offered = |scope: &&str| match metadata.scopes_supported() {
        Some(listed) => listed.iter().any(|listed| listed.as_str() == *scope),
        None => matches!(*scope, "profile" | "email"),
    };
    USUAL_SCOPES
        .into_iter()
        .filter(is_offered)
        .map(str::to_owned)
        .collect()
}

fn refresh_token_in(tokens: &CoreTokenResponse) -> Option<String> {
    tokens.refresh_token().map(|token| token.secret().clone())
}

fn no_token_endpoint(_: ConfigurationError) -> DirectoryError {
    DirectoryError::unusable("The provider announces no token endpoint.")
}

fn is_invalid_grant(error: &TokenError) -> bool {
    matches!(error, RequestTokenError::ServerResponse(reply) if *reply.error() == CoreErrorResponseType::InvalidGrant)
}

fn token_error(error: TokenError) -> DirectoryError {
    let detail = format!("The token request failed ({}).", with_causes(&error));
    match error {
        RequestTokenError::Request(error) => error,
        error if is_invalid_grant(&error) => {
            DirectoryError::new(SignInFailure::ExpiredToken, detail)
        }
        _ => DirectoryError::unusable(detail),
    }
}
