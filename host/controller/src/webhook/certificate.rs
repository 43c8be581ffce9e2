//! Keeps the certificate that the webhook serves, its Secret and the API server's `caBundle` consistent.
//!
//! Every replica does this, leader or not, because the webhook must work while another operator still holds the Lease.
//! Each write applies only to the version that was read, so replicas cannot undo each other's writes.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::{
    listener::CertificateResolver,
    settings::{CertificateMode, WebhookSettings},
};
use crate::{cache::WATCH_SECONDS, cluster::post, health::Health, metrics::Metrics};

const LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);
const RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(30 * 24);
const CHECK_INTERVAL: Duration = Duration::from_hours(1);
const RETRY: Duration = Duration::from_secs(2);
/// This delay lets every API server see a new `caBundle` before the certificate that needs it is served.
const PROPAGATION_DELAY: Duration = Duration::from_secs(2);
const NOT_AFTER: &str = "celld.eric.dev/not-after";
const SERVER_NAME: &str = "celld.eric.dev/server-name";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Api(#[from] Box<kube::Error>),
    #[error("cannot make one: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("the Secret needs a tls.crt and a tls.key in PEM that belong together")]
    Unusable,
}

pub struct CertificateManager {
    pub client: Client,
    pub namespace: String,
    pub settings: WebhookSettings,
    pub resolver: Arc<CertificateResolver>,
    pub health: Health,
    pub metrics: Metrics,
}

impl CertificateManager {
    pub async fn run(self) {
        let named =
            |name: &str| watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
        let secret = watcher(self.secrets(), named(&self.settings.secret)).default_backoff().map(drop);
        let [validating, mutating] =
            self.configurations().map(|api| watcher(api, named(&self.settings.name)).default_backoff().map(drop));
        let configuration = stream::select(validating, mutating);
        let keeps_bundle = self.settings.mode != CertificateMode::CertManager;
        let mut changes = pin!(stream::select(secret, stream::iter(keeps_bundle.then_some(configuration)).flatten()));
        let mut last_logged = None;
        loop {
            let fault = match tokio::time::timeout(15 * RETRY, self.reconcile()).await {
                Ok(result) => result.err().map(|error| error.to_string()),
                Err(_) => Some("the API server does not answer".to_owned()),
            };
            if fault != last_logged
                && let Some(fault) = &fault
            {
                tracing::warn!(
                    "the webhook's certificate in the Secret {} is not in order: {fault}",
                    self.settings.secret
                );
            }
            last_logged = fault;
            let _ =
                tokio::time::timeout(if last_logged.is_some() { RETRY } else { CHECK_INTERVAL }, changes.next()).await;
        }
    }

    async fn reconcile(&self) -> Result<(), Error> {
        let mut secret = self.secrets().get(&self.settings.secret).await.map_err(Box::new)?;
        if self.settings.mode == CertificateMode::SelfManaged {
            if self.needs_renewal(&secret) {
                self.renew(&mut secret)?;
                secret = self.secrets().replace(&self.settings.secret, &post(), &secret).await.map_err(Box::new)?;
                tracing::info!("made a new certificate for the webhook");
            }
            self.metrics.process.lock().certificate_expiry = not_after(&secret);
        }
        let key = certified_key(&secret).ok_or(Error::Unusable)?;
        if self.settings.mode != CertificateMode::CertManager
            && let Some(bundle) = entry(&secret, "ca.crt")
        {
            self.inject_ca_bundle(bundle).await?;
        }
        let is_replacing = self.resolver.0.read().as_ref().is_some_and(|old| old.cert != key.cert);
        if is_replacing {
            tokio::time::sleep(PROPAGATION_DELAY).await;
        }
        *self.resolver.0.write() = Some(Arc::new(key));
        self.health.set_ready();
        Ok(())
    }

    /// Sets the `caBundle` of the webhook configurations that exist. An upgrade may clear the bundle, and with GitOps a
    /// configuration may be created after the Pods are Ready.
    async fn inject_ca_bundle(&self, bundle: &[u8]) -> Result<(), Box<kube::Error>> {
        let name = &self.settings.name;
        for api in self.configurations() {
            let Some(stored) = api.get_opt(name).await? else { continue };
            let mut wanted = stored.clone();
            for webhook in wanted.data["webhooks"].as_array_mut().into_iter().flatten() {
                webhook["clientConfig"]["caBundle"] = serde_json::json!(ByteString(bundle.to_vec()));
            }
            if wanted != stored {
                api.replace(name, &post(), &wanted).await?;
            }
        }
        Ok(())
    }

    fn needs_renewal(&self, secret: &Secret) -> bool {
        let is_fresh = not_after(secret).is_some_and(|end| Timestamp::now() + RENEW_BEFORE < end);
        let is_complete = certified_key(secret).is_some() && entry(secret, "ca.crt").is_some();
        !is_fresh || !is_complete || secret.annotations().get(SERVER_NAME) != Some(&self.server_name())
    }

    /// Writes a new self-signed certificate into `secret`. The previous certificate stays in the bundle, because other
    /// replicas still serve it.
    fn renew(&self, secret: &mut Secret) -> Result<(), rcgen::Error> {
        let midnight = |time: Timestamp| {
            let date = time.to_zoned(TimeZone::UTC).date();
            rcgen::date_time_ymd(date.year().into(), date.month().unsigned_abs(), date.day().unsigned_abs())
        };
        let mut params = rcgen::CertificateParams::new([self.server_name()])?;
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        params.not_before = midnight(Timestamp::now() - SignedDuration::from_hours(24));
        params.not_after = midnight(Timestamp::now() + LIFETIME);
        let certificate = params.self_signed(&key)?.pem().into_bytes();
        let bundle = [&certificate, certified_key(secret).and(entry(secret, "tls.crt")).unwrap_or_default()].concat();
        let entries = [("tls.crt", certificate), ("tls.key", key.serialize_pem().into_bytes()), ("ca.crt", bundle)];
        secret.data = Some(entries.map(|(name, bytes)| (name.to_owned(), ByteString(bytes))).into());
        let end = Timestamp::from_second(params.not_after.unix_timestamp()).unwrap_or_default();
        secret
            .annotations_mut()
            .extend([(NOT_AFTER.to_owned(), end.to_string()), (SERVER_NAME.to_owned(), self.server_name())]);
        Ok(())
    }

    fn server_name(&self) -> String {
        format!("{}.{}.svc", self.settings.name, self.namespace)
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    fn configurations(&self) -> [Api<DynamicObject>; 2] {
        ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"].map(|kind| {
            let kind = GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind);
            Api::all_with(self.client.clone(), &ApiResource::from_gvk(&kind))
        })
    }
}

fn entry<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    secret.data.as_ref()?.get(key).map(|bytes| bytes.0.as_slice()).filter(|bytes| !bytes.is_empty())
}

fn not_after(secret: &Secret) -> Option<Timestamp> {
    secret.annotations().get(NOT_AFTER)?.parse().ok()
}

fn certified_key(secret: &Secret) -> Option<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(entry(secret, "tls.crt")?).collect::<Result<Vec<_>, _>>().ok()?;
    let key = PrivateKeyDer::from_pem_slice(entry(secret, "tls.key")?).ok()?;
    CertifiedKey::from_der(chain, key, CryptoProvider::get_default()?).ok()
}
