//! The Kubernetes client that the commands use.

use std::{fmt::Debug, time::Duration};

use anyhow::{Context, Result, anyhow};
use celld_api::{CelldFleet, CelldPreview, fleet::ConditionType, names::FLEET_UID};
use celld_catalog::{LoadReport, Saved};
use celld_compat::leftovers;
use celld_controller::NamespaceFilter;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::ListParams,
    core::{DeserializeGuard, NamespaceResourceScope},
};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use crate::{
    kubeconfig::{ClusterFlags, NoCluster},
    process::runtime,
};

const TIMEOUT: Duration = Duration::from_secs(30);

/// What a name on the command line stands for.
pub enum FleetOrPreview {
    Fleet(CelldFleet),
    /// A preview has no fleet before it starts and after it expires.
    Preview(Box<CelldPreview>, Option<CelldFleet>),
}

impl FleetOrPreview {
    pub fn preview(&self) -> Option<&CelldPreview> {
        match self {
            Self::Fleet(_) => None,
            Self::Preview(preview, _) => Some(preview),
        }
    }

    /// Returns the fleet, or an error that says why the preview has none.
    pub fn fleet(&self) -> Result<&CelldFleet> {
        match self {
            Self::Fleet(fleet) | Self::Preview(_, Some(fleet)) => Ok(fleet),
            Self::Preview(preview, None) => {
                let ready = preview.status.as_ref().and_then(|status| status.condition(ConditionType::Ready));
                let cause = ready.map_or("the operator has not seen it yet", |ready| &ready.message);
                Err(anyhow!("the preview {} has no fleet: {cause}", preview.name()))
            }
        }
    }
}

/// A Kubernetes client with its own runtime, so that commands can make blocking requests.
pub struct ClusterClient {
    pub client: Client,
    runtime: Runtime,
}

impl ClusterClient {
    /// Connects to the cluster that the flags select. If there is none, the error ends with `offline_hint`, which says
    /// how to run the command without a cluster.
    pub fn connect(flags: &ClusterFlags, offline_hint: &str) -> Result<Self> {
        let config = flags
            .config()
            .map_err(|error| if error.is::<NoCluster>() { anyhow!("{error}{offline_hint}") } else { error })?;
        let runtime = runtime()?;
        let client = runtime.block_on(async { Client::try_from(config) })?;
        Ok(Self { client, runtime })
    }

    /// Lists the fleets of one namespace, or of all namespaces.
    pub fn fleets_in(&self, namespace: Option<&str>) -> Result<Vec<CelldFleet>> {
        self.list(namespace)
    }

    /// Lists the objects of one kind in one namespace, or in all namespaces. An object that does not fit its CRD is
    /// left out, with a note on standard error.
    pub fn list<K>(&self, namespace: Option<&str>) -> Result<Vec<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let api: Api<DeserializeGuard<K>> = match namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        };
        let noun = K::kind(&()).trim_start_matches("Celld").to_lowercase();
        let listed =
            self.request(api.list(&ListParams::default())).with_context(|| format!("cannot list the {noun}s"))?;
        let mut readable = Vec::new();
        for DeserializeGuard(object) in listed {
            match object {
                Ok(object) => readable.push(object),
                Err(invalid) => {
                    let name = invalid.metadata.name.as_deref().unwrap_or_default();
                    eprintln!("note: the {noun} {name} does not fit the CRD, and is left out");
                }
            }
        }
        Ok(readable)
    }

    /// Lists the fleets that a change of policy can affect: those in the filter's namespaces that are not being
    /// deleted. If `operator_namespace` is given, the fleets of other releases are left out.
    pub fn fleets(
        &self,
        namespace_filter: &NamespaceFilter,
        operator_namespace: Option<&str>,
    ) -> Result<Vec<CelldFleet>> {
        let belongs_to_other_release = |fleet: &CelldFleet| {
            let operator = fleet.status.as_ref().and_then(|status| status.operator.as_ref());
            operator.zip(operator_namespace).is_some_and(|(operator, own)| operator.namespace != own)
        };
        let mut fleets = self.fleets_in(None)?;
        fleets.retain(|fleet| {
            namespace_filter.has(fleet.namespace())
                && fleet.metadata.deletion_timestamp.is_none()
                && !belongs_to_other_release(fleet)
        });
        fleets.iter_mut().for_each(leftovers::forget_stale_status);
        Ok(fleets)
    }

    /// Reads one fleet. The namespace defaults to that of the kubeconfig context.
    pub fn fleet(&self, namespace: Option<&str>, name: &str) -> Result<CelldFleet> {
        let namespace = namespace.unwrap_or(self.client.default_namespace());
        let found = self.request(Api::namespaced(self.client.clone(), namespace).get_opt(name))?;
        found.with_context(|| format!("there is no fleet {name} in the namespace {namespace}; name another with -n"))
    }

    /// Reads the fleet of this name or, if there is none, the fleet of the preview of this name.
    pub fn fleet_or_preview(&self, namespace: Option<&str>, name: &str) -> Result<FleetOrPreview> {
        let namespace = namespace.unwrap_or(self.client.default_namespace());
        let fleets = Api::<CelldFleet>::namespaced(self.client.clone(), namespace);
        if let Some(fleet) = self.request(fleets.get_opt(name))? {
            return Ok(FleetOrPreview::Fleet(fleet));
        }
        let missing =
            || format!("there is no fleet or preview {name} in the namespace {namespace}; name another with -n");
        let previews = Api::<CelldPreview>::namespaced(self.client.clone(), namespace);
        let preview = self.request(previews.get_opt(name)).with_context(missing)?.with_context(missing)?;
        let fleet = self.request(fleets.get_opt(&preview.fleet_name()))?;
        Ok(FleetOrPreview::Preview(preview.into(), fleet))
    }

    /// Lists the objects of one kind in the fleet's namespace that match the selector `label`. The selector defaults to
    /// the fleet's UID label.
    pub fn list_in_namespace<K>(&self, fleet: &CelldFleet, label: Option<&str>) -> Result<Vec<K>>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + DeserializeOwned + Debug,
    {
        let selector = ListParams::default().labels(label.unwrap_or(&format!("{FLEET_UID}={}", fleet.uid())));
        let mut objects =
            self.request(Api::<K>::namespaced(self.client.clone(), fleet.namespace()).list(&selector))?.items;
        for object in &mut objects {
            object.meta_mut().managed_fields = None;
        }
        Ok(objects)
    }

    /// Reads a ConfigMap, if it exists.
    pub fn config_map(&self, namespace: &str, name: &str) -> Result<Option<ConfigMap>> {
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        self.request(api.get_opt(name)).with_context(|| format!("cannot read the ConfigMap {namespace}/{name}"))
    }

    /// Reads the active configuration. Returns `None` if the operator has saved none.
    pub fn saved(&self, namespace: &str) -> Result<Option<Saved>> {
        let Some(data) = self.config_map(namespace, Saved::CONFIG_MAP)?.and_then(|stored| stored.data) else {
            return Ok(None);
        };
        let saved = Saved::decode(&data);
        saved.map(Some).with_context(|| format!("cannot read the ConfigMap {namespace}/{}", Saved::CONFIG_MAP))
    }

    /// Reads the result of the operator's latest load. Returns `None` if the operator has reported none.
    pub fn load_report(&self, namespace: &str) -> Result<Option<LoadReport>> {
        Ok(self.config_map(namespace, Saved::CONFIG_MAP)?.and_then(|stored| LoadReport::read(stored.annotations())))
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(Box::pin(work))
    }

    /// Runs one API request, and fails if it takes longer than `TIMEOUT`.
    pub fn request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        match self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, Box::pin(request)).await }) {
            Ok(Err(kube::Error::Api(status))) => Err(anyhow!("{}", status.message)),
            Ok(answer) => Ok(answer?),
            Err(_) => Err(anyhow!("the API server did not answer within {TIMEOUT:?}")),
        }
    }
}
