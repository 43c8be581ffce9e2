//! A stand-in for a registry's token service. The registry checks its tokens for real.

use std::{collections::HashMap, fs, path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, Uri, header::AUTHORIZATION},
    routing::any,
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Registry, serve};

const NAME: &str = "test";

struct Signer {
    key: EcdsaKeyPair,
    certificate: String,
}

/// Starts the token service. Returns the service's runtime, and the registry's `auth.token` settings for the service.
pub fn start(folder: &Path) -> Result<(Runtime, Value)> {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let certificate = rcgen::CertificateParams::new([NAME.to_owned()])?.self_signed(&pair)?;
    fs::write(folder.join("tokens.crt"), certificate.pem())?;
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &pair.serialize_der(), &SystemRandom::new());
    let signer = Signer {
        key: key.map_err(|error| anyhow!("{error}"))?,
        certificate: BASE64_STANDARD.encode(certificate.der()),
    };
    let (runtime, host) = serve(Router::new().route("/token", any(issue_token)).with_state(Arc::new(signer)))?;
    Ok((
        runtime,
        json!({"realm": format!("http://{host}/token"), "service": NAME, "issuer": NAME, "rootcertbundle": "tokens.crt"}),
    ))
}

async fn issue_token(
    State(signer): State<Arc<Signer>>,
    uri: Uri,
    headers: HeaderMap,
    form: String,
) -> Result<Json<Value>, StatusCode> {
    let uri = format!("/?{}&{form}", uri.query().unwrap_or_default()).parse().map_err(|_| StatusCode::BAD_REQUEST)?;
    let Query(fields) = Query::<HashMap<String, String>>::try_from_uri(&uri).map_err(|_| StatusCode::BAD_REQUEST)?;
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", Registry::USER, Registry::PASSWORD)));
    let by_password = headers.get(AUTHORIZATION).map(|header| *header == basic);
    let scope = fields.get("scope").map_or("", String::as_str);
    let name = scope.split(':').nth(1).unwrap_or_default();
    let actions: &[&str] = match by_password.or(fields.get("refresh_token").map(|token| token == Registry::PASSWORD)) {
        Some(true) if scope.contains("push") => &["pull", "push"],
        Some(true) => &["pull"],
        Some(false) => return Err(StatusCode::UNAUTHORIZED),
        None if name.starts_with("public/") => &["pull"],
        None => &[],
    };
    let now = jiff::Timestamp::now().as_second();
    let access = json!([{"type": "repository", "name": name, "actions": actions}]);
    let parts = [
        json!({"typ": "JWT", "alg": "ES256", "x5c": [signer.certificate]}),
        json!({"iss": NAME, "aud": NAME, "nbf": now, "exp": now + 300, "access": access}),
    ];
    let claims = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature =
        signer.key.sign(&SystemRandom::new(), claims.as_bytes()).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    let key = if form.is_empty() { "token" } else { "access_token" };
    Ok(Json(json!({key: format!("{claims}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))})))
}
