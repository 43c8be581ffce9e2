//! The object store of a fleet or of a preview pool, and how members sign in to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Egress;
use crate::{
    Location,
    crd::{patterns, rules},
    field::is_zero,
};

/// Selects the API of an object store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Provider {
    /// The store is AWS S3 or, with an endpoint, another store that has its API.
    #[default]
    S3,
    /// The store is Google Cloud Storage.
    #[serde(rename = "GCS")]
    Gcs,
    /// The store is Azure Blob Storage.
    Azure,
}

/// Identifies an Azure storage account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureAccount {
    /// accountName is the name of the storage account that holds the container.
    #[schemars(length(min = 3, max = 24), pattern(patterns::AZURE_ACCOUNT))]
    pub account_name: String,
}

/// Says where members find the keys of a store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// secretName names a Secret in the fleet's namespace. For S3, the Secret has the keys AWS_ACCESS_KEY_ID and
    /// AWS_SECRET_ACCESS_KEY, and may have AWS_SESSION_TOKEN. For GCS, it has GOOGLE_SERVICE_ACCOUNT_KEY. For Azure, it
    /// has AZURE_STORAGE_ACCOUNT_KEY. The operator never reads the Secret.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub secret_name: String,
}

/// Describes an S3-compatible store.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::endpoint()))]
pub struct Endpoint {
    /// url is the store's scheme, host and optional port. With http, traffic is not encrypted.
    #[schemars(length(max = 512), pattern(patterns::ORIGIN))]
    pub url: String,
    /// credentialsSecretName names a Secret in the fleet's namespace with the keys accessKeyId and secretAccessKey. For
    /// a Secret with the usual AWS keys, set credentials.secretName instead.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub credentials_secret_name: String,
    /// egress lets members reach the store through the NetworkPolicy, on the port of the URL. A store on port 443 needs
    /// no egress. A cidr may be a whole network.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero")]
    pub egress: Egress,
    /// ca selects the certificate of the private CA that signed the store's certificate.
    pub ca: Option<CertificateAuthority>,
}

/// Selects the PEM certificates of a private CA.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::certificate_authority()))]
pub struct CertificateAuthority {
    /// configMapName names a ConfigMap in the fleet's namespace that holds the certificates. Set either configMapName
    /// or secretName.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub config_map_name: Option<String>,
    /// secretName names a Secret in the fleet's namespace that holds the certificates. Members see only the selected
    /// key. Set either secretName or configMapName.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub secret_name: Option<String>,
    /// key selects the entry that holds the certificates. The default is ca.crt.
    #[schemars(length(min = 1, max = 253), pattern(patterns::SECRET_KEY))]
    pub key: Option<String>,
}

/// Borrows the fields that a fleet's `storage` and a pool's `storage` have in common.
#[derive(Clone, Copy, Debug)]
pub struct Store<'a> {
    /// Selects the store's API.
    pub provider: Provider,
    /// Names the bucket, or for Azure the container.
    pub bucket: &'a str,
    /// Holds the prefix, or `None` for the whole bucket.
    pub prefix: Option<&'a str>,
    /// Names the bucket's region. It is empty if the spec has none.
    pub region: &'a str,
    /// Describes the store, if it has the S3 API and is not plain AWS S3.
    pub endpoint: Option<&'a Endpoint>,
    /// Identifies the storage account, if the provider is Azure.
    pub azure: Option<&'a AzureAccount>,
    /// Names the Secret with the store's keys.
    pub credentials: Option<&'a Credentials>,
}

impl<'a> Store<'a> {
    /// Returns true if the store is AWS S3, at the endpoint that follows from the region.
    pub fn is_plain_aws(self) -> bool {
        self.provider == Provider::S3 && self.endpoint.is_none()
    }

    /// Returns true if the spec names no Secret, so that members sign in as their ServiceAccount.
    pub fn uses_workload_identity(self) -> bool {
        self.credentials.is_none() && self.endpoint.is_none_or(|endpoint| endpoint.credentials_secret_name.is_empty())
    }

    /// Returns the bucket and the prefix as celld takes them, such as `s3://bucket` or `gs://bucket/prefix`.
    pub fn url(self) -> String {
        let scheme = match self.provider {
            Provider::S3 => "s3",
            Provider::Gcs => "gs",
            Provider::Azure => "az",
        };
        match self.prefix {
            Some(prefix) => format!("{scheme}://{}/{prefix}", self.bucket),
            None => format!("{scheme}://{}", self.bucket),
        }
    }

    /// Returns the URL of the server that holds the bucket, or `None` for plain AWS S3.
    pub fn server_url(self) -> Option<String> {
        match self.provider {
            Provider::S3 => self.endpoint.map(|endpoint| endpoint.url.clone()),
            Provider::Gcs => Some("https://storage.googleapis.com".to_owned()),
            Provider::Azure => {
                let account = self.azure.map_or("", |azure| &azure.account_name);
                Some(format!("https://{account}.blob.core.windows.net"))
            }
        }
    }

    /// Returns the location of the data, for a fleet or a pool in this namespace.
    pub fn location(self, namespace: &str) -> Location<'a> {
        Location::new(self.server_url().as_deref(), namespace, self.bucket, self.prefix)
    }
}
