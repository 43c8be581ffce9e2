//! The steps that test `deploy` and `check`. They need real containers, so `node.rs` runs them.

use anyhow::ensure;
use celld_testbed::Cluster;
use serde_json::json;

use crate::{
    clusters::eventually,
    fleet::{Fleet, UID_LABEL},
    healing::wait_for_message,
    support::{Folder, Run, assert_has, items, text},
};

const CONFIGURATION: &str = r#"{"name": "greeter", "main": "dist/index.js", "no_bundle": true}"#;

/// A folder with a Worker in `app`, and the credentials of a developer who has only the rights that the manual lists.
pub struct Developer<'a> {
    cluster: &'a Cluster,
    folder: Folder,
    kubeconfig: String,
}

impl<'a> Developer<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let role = celld_testbed::repository().join("examples/deployer-role.yaml");
        for line in [
            &format!("apply -f {}", role.display()),
            "create serviceaccount developer",
            "create rolebinding developer --role=celld-deployer --serviceaccount=fleets:developer",
        ] {
            cluster.kubectl(&line.split(' ').chain(["-n=fleets"]).collect::<Vec<_>>(), "").unwrap();
        }
        let kubeconfig = cluster.kubeconfig_of("fleets", "developer").unwrap().display().to_string();
        let folder = Folder::new();
        folder.write("app/wrangler.jsonc", CONFIGURATION);
        folder.write("app/dist/index.js", "export default {}");
        Self { cluster, folder, kubeconfig }
    }

    pub fn run(&self, line: &str) -> Run {
        self.folder.run(&format!("{line} -n fleets --kubeconfig {}", self.kubeconfig))
    }

    /// Checks the store of a fleet that has no application, and deploys the first one from a folder.
    pub fn deploys_from_a_folder(&self, fleet: &Fleet) {
        let name = &fleet.name;
        let checked =
            self.run(&format!("check {name}")).ends(0, &["ok   bucket conditional write", "The members can use s3://"]);
        assert!(!checked.out.contains("peer"));
        wait_for_message(fleet, "probably no application is deployed");
        let deployed = self.run(&format!("deploy {name} app")).ends(0, &["Uploading 17 bytes", "Uploaded greeter"]);
        let version = text(&fleet.get()["status"]["application"]["observedVersion"]["version"]).to_owned();
        assert_eq!(deployed.out, format!("Every member runs version {version}.\n"));
    }

    /// Checks the store of a fleet that was created stopped, deploys to it from an image, and starts it.
    pub fn deploys_from_an_image(&self, fleet: &Fleet) {
        self.run(&format!("check {}", fleet.name)).ends(0, &["The members can use"]);
        assert_eq!(fleet.owned("pods").len(), 0);
        self.folder.write("root/srv/app/wrangler.json", CONFIGURATION);
        self.folder.write("root/srv/app/dist/index.js", "a".repeat(2_000_000));
        let image = self.cluster.load_files(&self.folder.path().join("root"), "localhost/greeter:1").unwrap();
        let deploy = |path: &str| self.run(&format!("deploy {} {path} --image {image}", fleet.name));
        deploy("/srv/absent").ends(2, &["copy-project failed", "No such file"]);
        deploy("/srv/app").ends(0, &["Uploading 2000000 bytes", "The fleet is stopped"]);
        fleet.edit(json!({"maintenance": null}));
    }

    pub fn sees_deploys_fail(&self, fleet: &Fleet) {
        self.folder.write("unbundled/wrangler.jsonc", CONFIGURATION.replace("true", "false"));
        self.run(&format!("deploy {} unbundled", fleet.name)).ends(1, &["esbuild is not on PATH", "exit code 1"]);
        self.folder.write("app/dist/index.js", "throw new Error()");
        self.run(&format!("deploy {} app --timeout 20s", fleet.name))
            .ends(1, &["Uploaded greeter", "but the members still report"]);
        eventually("the Jobs and their objects to go", || {
            let left = self.cluster.kubectl(
                &["get", "jobs,pods,configmaps,networkpolicies", "-n=fleets", "-l=celld.eric.dev/job-for", "-o=name"],
                "",
            )?;
            ensure!(left.is_empty(), "{left}");
            Ok(())
        });
    }

    /// Applies what `--dry-run` prints, as a GitOps tool would.
    pub fn deploys_through_manifests(&self, fleet: &Fleet) {
        self.folder.write("app/dist/index.js", "export default {fetch() {}}");
        let print = |format: &str| self.run(&format!("deploy {} app --dry-run -o {format}", fleet.name)).ends(0, &[]);
        let manifests = print("yaml").out;
        assert_eq!(manifests, print("yaml").out);
        let objects = print("json").json();
        let [policy, _, job] = items(&objects["items"]) else { panic!("{objects}") };
        assert_eq!(job["spec"]["template"]["metadata"]["labels"], json!({"celld.eric.dev/job-for": fleet.name}));
        assert!(!manifests.contains(UID_LABEL) && policy["spec"].get("ingress").is_none());
        assert_has(&policy["spec"]["egress"].to_string(), &["10.200.0.0/24"]);

        let before = fleet.get()["status"]["application"]["observedVersion"].take();
        self.cluster.kubectl(&["apply", "-f", "-"], &manifests).unwrap();
        fleet.status_where("the next version", |status| {
            let version = &status["application"]["observedVersion"];
            version.is_object() && *version != before
        });
        let [(label, value)] =
            policy["spec"]["podSelector"]["matchLabels"].as_object().unwrap().iter().collect::<Vec<_>>()[..]
        else {
            panic!("{policy}")
        };
        let selected =
            self.cluster.kubectl(&["get", "pods", "-n=fleets", "-o=name", &format!("-l={label}={}", text(value))], "");
        assert_has(&selected.unwrap(), &[text(&job["metadata"]["name"])]);
    }
}
