//! These steps use routes and previews, and edit the operator's configuration.

use std::thread;

use anyhow::{Context, Result, ensure};
use celld_testbed::{ApiError, OPERATOR_NAMESPACE};
use serde_json::{Value, json};

use super::REACTION_TIME;
use crate::{
    audit_log::Entry,
    environment::{region, toleration_key},
    run::{FLEET_NAME, FLEETS, Run, condition, image, require, text},
};

const ROUTE: &str = "shop-routing";
const PREVIEWS: &str = "celldpreviews";
const SAVED_CONFIGURATION: &str = "celld-operator-in-force";

fn proxy_pods() -> Value {
    json!({"namespace": "edge", "podLabels": {"app": "proxy"}})
}

impl Run<'_> {
    /// The fleet must have a route that works at every moment.
    pub(super) fn switch_route(&self) -> Result<()> {
        let routing =
            json!({"hostnames": ["shop.example.com"], "source": proxy_pods(), "ingress": {"className": "edge"}});
        self.edit(&json!({"spec": {"routing": routing}}))?;
        self.assign_address(ROUTE)?;
        self.wait_for_route("AddressAssigned")?;
        let ingress_uid = || {
            self.wait_for("the Ingress", || {
                Ok(self.api.get("ingresses", ROUTE)?.unwrap_or_default()["metadata"]["uid"].take())
            })
        };
        let old_route = ingress_uid()?;

        self.edit(&json!({"spec": {"routing": {"ingress": null, "gateway": {"name": "edge"}}}}))?;
        self.wait_for_route("AwaitingAcceptance")?;
        thread::sleep(REACTION_TIME);
        ensure!(ingress_uid()? == old_route, "the Ingress was deleted before the HTTPRoute was accepted");

        self.wait_for("the HTTPRoute to be accepted", || {
            let generation = self.get("httproutes", ROUTE)?["metadata"]["generation"].take();
            let conditions = ["Accepted", "ResolvedRefs"].map(|kind| {
                json!({"type": kind, "status": "True", "reason": kind, "message": "", "observedGeneration": generation, "lastTransitionTime": "2026-01-01T00:00:00Z"})
            });
            let parent = json!({"parentRef": {"name": "edge"}, "controllerName": "example.com/gateway", "conditions": conditions});
            Ok(self.api.patch("httproutes", &format!("{ROUTE}/status"), &json!({"status": {"parents": [parent]}}))?)
        })?;
        self.wait_for_route("RouteAccepted")?;
        ensure!(ingress_uid()?.is_null(), "the Ingress has stayed beside the HTTPRoute");
        Ok(())
    }

    /// Writes the status that an ingress controller would write.
    fn assign_address(&self, ingress: &str) -> Result<()> {
        let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}});
        self.wait_for("the Ingress", || Ok(self.api.patch("ingresses", &format!("{ingress}/status"), &status)?))?;
        Ok(())
    }

    fn wait_for_route(&self, reason: &str) -> Result<()> {
        self.wait_for(reason, || {
            let fleet = self.get(FLEETS, FLEET_NAME)?;
            let route = condition(&fleet, "RoutingReady");
            ensure!(
                route["reason"] == reason && route["observedGeneration"] == fleet["metadata"]["generation"],
                "{route}"
            );
            Ok(())
        })
    }

    /// The preview must get its fleet exactly once, and take that fleet with it.
    pub(super) fn create_and_delete_preview(&self) -> Result<()> {
        let region = region(self.worker);
        let pool = json!({
            "runtimeImage": image("registry"),
            "serviceAccountName": "celld",
            "storage": {"bucket": format!("{}-pool", self.api.namespace), "region": region},
            "zone": format!("{region}a"),
            "routing": {"baseDomain": "previews.example.com", "scheme": "http", "source": proxy_pods(), "ingress": {"className": "edge"}},
        });
        self.edit(&json!({"spec": {"previews": pool}}))?;
        let spec = json!({"fleetRef": {"name": FLEET_NAME}, "source": "feature/search"});
        self.create_object(
            PREVIEWS,
            &json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldPreview", "metadata": {"name": "search"}, "spec": spec}),
        )?;
        let preview = self.wait_for("the preview", || self.get(PREVIEWS, "search"))?;
        let child = format!("p-{}", text(&preview["metadata"]["uid"]).replace('-', ""));
        self.assign_address(&format!("{child}-routing"))?;
        self.wait_for("the preview to be Ready", || {
            let status = self.get(PREVIEWS, "search")?["status"].take();
            ensure!(status["phase"] == "Ready", "{status}");
            Ok(())
        })?;

        self.wait_for("the preview to be deleted", || match self.api.delete(PREVIEWS, "search") {
            Err(ApiError::Api(status)) if status.code == 404 => Ok(()),
            result => Err(anyhow::anyhow!("{}", result?["status"])),
        })?;
        let is_left = self.wait_for("the preview's fleet", || Ok(self.api.get(FLEETS, &child)?.is_some()))?;
        ensure!(!is_left, "the preview's fleet has outlived the preview");
        let is_creation = |entry: &&Entry| entry.verb == "create" && entry.resource == FLEETS && entry.name == child;
        let creations = self
            .environment
            .audit_log
            .with_entries(&self.api.namespace, |entries| entries.iter().filter(is_creation).count())?;
        ensure!(creations == 1, "the preview's fleet was created {creations} times");
        Ok(())
    }

    /// The last good configuration must serve the fleet while a later one is rejected.
    pub(super) fn edit_configuration(&self) -> Result<()> {
        let home = self.environment.cluster.api(OPERATOR_NAMESPACE);
        let saved = || home.get("configmaps", SAVED_CONFIGURATION)?.context("there is no saved configuration");
        let toleration = toleration_key(self.step_number.get());
        self.swap_plugin()?;
        self.wait_until_provisioned()?;

        self.environment.with_invalid_configuration(|| {
            self.wait_for("the rejection", || {
                let report = saved()?["metadata"]["annotations"]["celld.eric.dev/last-load"].take();
                ensure!(text(&report).contains("Rejected"), "{report}");
                Ok(())
            })?;
            self.edit_template()?;
            self.wait_until_provisioned()?;
            let workload = self.wait_for("the workload", || self.workload())?;
            require(workload.to_string().contains(&toleration), "the rejection has removed the render plugin")
        })?;

        let mut is_deleted = false;
        self.wait_for("the saved configuration to be written again", || {
            let stored = saved()?;
            ensure!(
                !text(&stored["metadata"]["annotations"]["celld.eric.dev/last-load"]).contains("Rejected"),
                "the configuration is rejected"
            );
            if !is_deleted {
                home.delete("configmaps", SAVED_CONFIGURATION)?;
                is_deleted = true;
            }
            require(text(&saved()?["data"]["config.yaml"]).contains(&toleration), "it lacks the render plugin")
        })
    }
}
