//! Tests the commands that switch a Helm release from the Go operator, and what Helm does when they fail.

use anyhow::Result;
use celld_testbed::{Api, Cluster, OPERATOR_NAMESPACE, chart, output};
use serde_json::json;

use crate::{
    clusters::eventually,
    fleet::{FLEETS, Fleet},
    support::{self, Folder, assert_has, text},
};

const APPLY_CRDS: &str = "apply --server-side --force-conflicts --field-manager=helm -f crds/";
const UPGRADE: &str =
    "upgrade celld charts/celld-operator --take-ownership --set=image.repository=registry.example.com/ours";
const GO_IMAGE: &str = "registry.example.com/go-operator";

struct Setup {
    cluster: Cluster,
    api: Api,
    home: Folder,
}

impl Setup {
    fn helm(&self, line: &str) -> Result<String> {
        let mut helm = chart::helm()?;
        helm.env("KUBECONFIG", self.cluster.kubeconfig()).env("HOME", self.home.path());
        output(helm.args(line.split_whitespace()), "")
    }

    fn kubectl(&self, line: &str) -> String {
        self.cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "").unwrap()
    }

    fn upgrade(&self, flags: &str) -> Result<String> {
        self.helm(&format!("{UPGRADE} --reset-then-reuse-values {flags}"))
    }

    fn image(&self) -> String {
        let deployment = self.api.get("deployments", chart::NAME).unwrap().unwrap();
        text(&deployment["spec"]["template"]["spec"]["containers"][0]["image"]).to_owned()
    }

    fn install_go_operator(&self, flags: &str) -> Fleet {
        let values = format!("--create-namespace --set=fleetNamespaces={{{OPERATOR_NAMESPACE}}}");
        self.helm(&format!("install celld tests/e2e/go_operator/chart {values} {flags}")).unwrap();
        eventually("the CRD", || Ok(self.api.list(FLEETS)?));
        Fleet::create(&self.api, "shop", json!({}))
    }

    /// Checks that the switch is refused before any write, and that it works once the CRDs have been applied.
    fn apply_crds_when_told(&self) {
        let refusal = self.upgrade("").unwrap_err().to_string();
        assert_has(&refusal, &["not marked to be kept", APPLY_CRDS]);
        assert_eq!((self.image().as_str(), self.helm("history celld").unwrap().lines().count()), (GO_IMAGE, 2));
        self.kubectl(APPLY_CRDS);
    }

    fn check_switched(&self) {
        let definition = self.kubectl("get crd celldfleets.celld.eric.dev -o=json");
        assert_has(&definition, &["helm.sh/resource-policy", "meta.helm.sh/release-name", "podAnnotations"]);
        assert_has(&self.image(), &["ours"]);
        assert_has(&self.kubectl("get roles -n celld-system"), &["operator-fleet"]);
    }

    fn roll_back(&self, fleet: &Fleet) {
        self.helm("rollback celld 1").unwrap();
        self.check_rolled_back(fleet);
    }

    fn check_rolled_back(&self, fleet: &Fleet) {
        assert_eq!((self.image().as_str(), text(&fleet.get()["metadata"]["uid"])), (GO_IMAGE, fleet.uid.as_str()));
        assert!(!self.kubectl("get crd -o=json").contains("deletionTimestamp"));
        assert!(self.api.list("validatingwebhookconfigurations").unwrap().is_empty());
        self.api.patch(FLEETS, "shop", &json!({"spec": {"runtimeImage": support::image('b')}})).unwrap();
    }

    fn remove_everything(&self) {
        self.helm("uninstall celld").unwrap();
        self.kubectl("delete crd --all");
    }
}

#[test]
fn the_switch_works_whoever_applied_the_crds_and_no_rollback_deletes_a_fleet() {
    let cluster = Cluster::bare().unwrap();
    let setup = Setup { api: cluster.api(OPERATOR_NAMESPACE), cluster, home: Folder::new() };

    // Helm 3 has installed the release. A quota fails the first attempt before Helm reaches the CRDs.
    let fleet = setup.install_go_operator("--server-side=false");
    let refusal = setup.helm(&format!("{UPGRADE} --reuse-values")).unwrap_err();
    assert_has(&refusal.to_string(), &["--reset-then-reuse-values"]);
    setup.apply_crds_when_told();
    let limit = json!({"configmaps": "0"});
    setup.api.create("resourcequotas", &json!({"metadata": {"name": "full"}, "spec": {"hard": limit}})).unwrap();
    setup.api.patch("resourcequotas", "full/status", &json!({"status": {"hard": limit, "used": limit}})).unwrap();
    // The cluster has no nodes, so the rollback's wait for the Pods can only time out.
    assert_has(&setup.upgrade("--rollback-on-failure --timeout=1s").unwrap_err().to_string(), &["exceeded quota"]);
    assert_has(&setup.helm("history celld").unwrap(), &["\n3 "]);
    setup.check_rolled_back(&fleet);
    setup.api.delete("resourcequotas", "full").unwrap();
    setup.upgrade("").unwrap();
    setup.check_switched();
    setup.roll_back(&fleet);
    setup.remove_everything();

    // Helm 4 has installed the release, kubectl has applied the CRDs, and someone has scaled the operator by hand.
    setup.kubectl("apply --server-side -f tests/e2e/go_operator/chart/crds");
    let fleet = setup.install_go_operator("--skip-crds");
    setup.kubectl("scale deployment celld-celld-operator -n celld-system --replicas=3");
    setup.apply_crds_when_told();
    setup.upgrade("--server-side=true --force-conflicts").unwrap();
    setup.check_switched();

    // A later upgrade also stops before its first write, if kubectl has changed a CRD since.
    let change = r#"[{"op":"add","path":"/spec/versions/0/deprecated","value":true}]"#;
    setup.kubectl(&format!("patch crd celldpreviews.celld.eric.dev --type=json --patch={change}"));
    assert_has(
        &setup.upgrade("").unwrap_err().to_string(),
        &["kubectl-patch manages the CRD celldpreviews", APPLY_CRDS],
    );
    setup.kubectl(APPLY_CRDS);
    setup.upgrade("").unwrap();
    setup.roll_back(&fleet);
}
