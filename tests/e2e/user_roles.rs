//! Tests what the chart adds to the roles `view`, `edit` and `admin`, with the real aggregation controller.

use anyhow::ensure;
use celld_testbed::chart;
use serde_json::{Value, json};

use crate::clusters::{command, eventually, namespace, shared};

const ROLES: [&str; 3] = ["view", "edit", "admin"];

/// Each row has a verb, a resource, and the least of the roles that may do it.
const RIGHTS: [(&str, &str, Option<&str>); 15] = [
    ("list", "celldfleets", Some("view")),
    ("watch", "celldpreviews", Some("view")),
    ("get", "celldpreviewpolicies", Some("view")),
    ("create", "celldfleets", Some("edit")),
    ("delete", "celldpreviews", Some("edit")),
    ("patch", "celldfleets/scale", Some("edit")),
    ("create", "celldexplanations", Some("edit")),
    ("get", "celldexplanations", Some("edit")),
    ("update", "celldpreviewpolicies", Some("admin")),
    ("delete", "celldpreviewpolicies", Some("admin")),
    ("list", "celldexplanations", None),
    ("patch", "celldfleets/status", None),
    ("patch", "celldpreviews/status", None),
    ("create", "celldstoragereservations", None),
    ("delete", "celldstoragereservations", None),
];

#[test]
fn each_role_gains_its_own_rights_and_those_of_the_roles_below_it() {
    let cluster = shared();
    let api = namespace("roles");
    cluster.kubectl(&["create", "-f", "-"], &chart::render(&json!({}), &["rbac-users"]).unwrap()).unwrap();
    let mut reviews = Vec::new();
    let mut expected = Vec::new();
    for (rank, role) in ROLES.into_iter().enumerate() {
        let user = format!("with-{role}");
        let binding = ["create", "rolebinding", role, "--namespace=roles", "--clusterrole", role, "--user", &user];
        cluster.kubectl(&binding, "").unwrap();
        for (verb, resource, least) in RIGHTS {
            let (name, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let attributes = json!({"namespace": "roles", "verb": verb, "group": "celld.eric.dev", "resource": name, "subresource": subresource});
            let spec = json!({"user": user, "resourceAttributes": attributes});
            reviews.push(json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}));
            expected.push((role, verb, resource, least.is_some_and(|least| ROLES[..=rank].contains(&least))));
        }
    }
    let reviews: String = reviews.iter().map(Value::to_string).collect();
    eventually("the aggregation", || {
        let answers =
            cluster.kubectl(&["create", "--validate=false", "-f", "-", "-o=jsonpath={.status.allowed} "], &reviews)?;
        let answers: Vec<_> = answers.split_whitespace().map(|answer| answer == "true").collect();
        let wrong: Vec<_> = expected.iter().zip(&answers).filter(|(row, answer)| row.3 != **answer).collect();
        ensure!(answers.len() == expected.len() && wrong.is_empty(), "{wrong:?}");
        Ok(())
    });

    crate::fleet::Fleet::running(&api, "shop", crate::preview::single());
    command(cluster, "status shop -n roles --as with-view").ends(0, &["1 of 1 members Ready"]);
    command(cluster, "explain shop -n roles --as with-view").ends(2, &["with-view", "celldexplanations"]);
    command(cluster, "explain shop -n roles --as with-edit").ends(0, &[]);
    command(cluster, "status -n roles --as stranger").ends(2, &["\"stranger\" cannot list"]);
    command(cluster, "status -n roles --as stranger --as-group system:masters").ends(0, &["shop"]);
}
