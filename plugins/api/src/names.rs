//! Labels, annotations, finalizers, reasons and ports that other programs rely on.

/// Every key that belongs to the operator starts with this prefix.
pub const PREFIX: &str = "celld.eric.dev/";

/// This label holds the owning fleet's UID. It proves ownership on each of the fleet's objects.
pub const FLEET_UID: &str = "celld.eric.dev/fleet-uid";
/// This label holds the fleet's name, on each member's Pod. Outside a mesh, the operator adds it after the Pod is created.
pub const FLEET_NAME: &str = "celld.eric.dev/fleet";
/// This label holds a fleet's name, on the Job and the Pod that deploy to the fleet or check its store.
pub const JOB_FOR: &str = "celld.eric.dev/job-for";
/// This label admits a Pod to the application port of the fleet that it names.
pub const CLIENT_OF: &str = "celld.eric.dev/client-of";

/// This finalizer keeps a fleet until the operator has deleted its objects in order.
pub const LIFECYCLE_FINALIZER: &str = "celld.eric.dev/lifecycle-protection";
/// Kubernetes adds this finalizer for `kubectl delete --cascade=orphan`.
pub const ORPHAN_FINALIZER: &str = "orphan";
/// This fleet annotation makes the webhook refuse a delete. Without the webhook, it keeps the workload and the disks.
pub const DELETION_PROTECTION: &str = "celld.eric.dev/deletion-protection";
/// This fleet annotation keeps the operator from deleting or releasing any of the fleet's claims.
pub const HOLD_DISKS: &str = "celld.eric.dev/hold-disks";
/// This fleet annotation allows one downgrade of celld that can lose writes. Its value is like `0.5.0-to-0.4.1`.
pub const ALLOW_DOWNGRADE: &str = "celld.eric.dev/allow-downgrade";
/// This fleet annotation records the Istio control plane of a fleet that has been in a mesh.
pub const ISTIO_CONTROL_PLANE: &str = "celld.eric.dev/istio-control-plane";

/// This Pod template annotation carries `maintenance.restartToken`.
pub const RESTART_TOKEN: &str = "celld.eric.dev/restart-token";
/// This claim annotation names the fleet's reservation.
pub const STORAGE_RESERVATION: &str = "celld.eric.dev/storage-reservation";
/// This annotation lists the extra labels and annotations that plugins put on an object.
pub const RENDERED_KEYS: &str = "celld.eric.dev/rendered-keys";
/// This annotation lists the annotations that the operator manages on a routing or mesh object.
pub const MANAGED_ANNOTATIONS: &str = "celld.eric.dev/routing-annotation-keys";
/// This StatefulSet annotation holds the cause of the latest template change, and the time of the latest restart.
pub const HEALING: &str = "celld.eric.dev/healing";
/// This workload annotation holds the replica count to start again with. It is set while every member is stopped.
pub const STOPPED_REPLICAS: &str = "celld.eric.dev/stopped-replicas";
/// This scheduling gate holds an Ordered member until the operator has assigned it a zone.
pub const ZONE_GATE: &str = "celld.eric.dev/bucket-zone";

/// This reservation annotation holds the fleet's first `execution`, `lifecycle`, `env` and `telemetry`.
pub const RESERVED_TUNING: &str = "celld.eric.dev/reserved-tuning";
/// This reservation annotation holds the fleet's first ServiceAccount, disk size and placement.
pub const RESERVED_SETTINGS: &str = "celld.eric.dev/reserved-settings";
/// This reservation annotation holds the fleet's capacity history.
pub const CURRENT_OPERATION: &str = "celld.eric.dev/current-operation";
/// This reservation annotation holds the state of the fleet's capacity plugin.
pub const CAPACITY_STATE: &str = "celld.eric.dev/capacity-state";
/// This reservation annotation says whether a seeded fleet may start.
pub const SEED_GATE: &str = "celld.eric.dev/seed-gate";

/// This reservation annotation lists the reservations that are about to be created in buckets of the same name.
pub const PENDING_RESERVATIONS: &str = "celld.eric.dev/pending-reservations";

/// This annotation of a seeded fleet is `true` while its reservation is being made, and then holds the reservation's
/// UID.
pub const SEED_RESERVATION_CREATED: &str = "celld.eric.dev/seed-reservation-created";
/// The Go operator set this reservation annotation to record that members may have started.
pub const WORKLOAD_ATTEMPTED: &str = "celld.eric.dev/workload-creation-attempted";

/// This finalizer keeps a preview until its fleet is gone.
pub const PREVIEW_FINALIZER: &str = "celld.eric.dev/preview";
/// This preview annotation is set before the preview's fleet is created.
pub const PREVIEW_FLEET_CREATED: &str = "celld.eric.dev/preview-fleet-created";
/// This preview annotation is set before the preview's fleet is created, and removed once the fleet is known to exist.
pub const PREVIEW_FLEET_PENDING: &str = "celld.eric.dev/preview-fleet-pending";
/// This preview annotation holds the parent fleet's UID.
pub const PREVIEW_PARENT_UID: &str = "celld.eric.dev/preview-parent-fleet-uid";
/// This preview annotation holds the preview's URL.
pub const PREVIEW_URL: &str = "celld.eric.dev/preview-url";
/// This annotation of a seeded preview names the reservation of the preview's fleet.
pub const PREVIEW_SEED_RESERVATION: &str = "celld.eric.dev/preview-seed-reservation";
/// This annotation of a preview's fleet holds the requests and limits that came from the CelldPreviewPolicy.
pub const PREVIEW_DEFAULTS: &str = "celld.eric.dev/preview-defaults";
/// This annotation of a preview's fleet holds a digest of the spec as the operator last wrote it.
pub const PREVIEW_SPEC: &str = "celld.eric.dev/preview-spec";
/// This preview annotation wakes the preview, as a request would. The operator then removes it.
pub const WAKE: &str = "celld.eric.dev/wake";
/// This annotation scales a preview's fleet to zero members. Only the operator sets it.
pub const SLEEPING: &str = "celld.eric.dev/sleeping";
/// This is the name of the preview router's Service and Lease, and its Pods' `app.kubernetes.io/name`.
pub const ROUTER: &str = "celld-router";

/// This Pod finalizer keeps a member's Pod from being created again while its disk is replaced.
pub const REPLACING_DISK: &str = "celld.eric.dev/replacing-disk";
/// This Pod label holds the fleet's UID, so that the operator finds the Pods that have [`REPLACING_DISK`].
pub const REPLACEMENT_FLEET: &str = "celld.eric.dev/replacement-fleet";
/// This Pod annotation records the claim that is being replaced.
pub const REPLACEMENT_CLAIM: &str = "celld.eric.dev/replacement-claim";

/// This node label names the availability zone.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// The Pods of NodeLocal DNSCache have this as their label `k8s-app`.
pub const NODE_LOCAL_DNS: &str = "node-local-dns";
/// This Pod label makes AKS give the Pod the identity of its ServiceAccount.
pub const AZURE_WORKLOAD_IDENTITY: &str = "azure.workload.identity/use";
/// This Pod label turns Istio's sidecar on or off.
pub const ISTIO_INJECT: &str = "sidecar.istio.io/inject";
/// This Pod annotation makes Istio's proxy a native sidecar.
pub const ISTIO_NATIVE_SIDECAR: &str = "sidecar.istio.io/nativeSidecar";
/// This Pod annotation lists the addresses that bypass Istio's proxy.
pub const ISTIO_EXCLUDED_RANGES: &str = "traffic.sidecar.istio.io/excludeOutboundIPRanges";
/// This Ingress annotation sets how many seconds ingress-nginx waits for an answer.
pub const NGINX_READ_TIMEOUT: &str = "nginx.ingress.kubernetes.io/proxy-read-timeout";

/// A capacity plugin returns this reason when it would add members if `maxReplicas` allowed.
pub const AT_MAXIMUM: &str = "AtMaximum";

/// The container with this name runs celld.
pub const CONTAINER: &str = "celld";
/// The volume and the claim template with this name hold a member's data.
pub const DATA_VOLUME: &str = "data";
/// This port serves the application.
pub const APPLICATION_PORT: i32 = 8080;
/// This port serves peers and the operator. It has no authentication, and a caller can stop the member.
pub const PEER_PORT: i32 = 8081;
