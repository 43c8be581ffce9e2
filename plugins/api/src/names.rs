//! Labels, annotations, finalizers, reasons and ports that other programs rely on.

/// The prefix of every key that belongs to the operator.
pub const PREFIX: &str = "celld.eric.dev/";

/// Label that holds the owning fleet's UID. It is the proof of ownership on every child object.
pub const FLEET_UID: &str = "celld.eric.dev/fleet-uid";
/// Label that holds the fleet's name, on members of a meshed fleet.
pub const FLEET_NAME: &str = "celld.eric.dev/fleet";
/// Label that admits a Pod to the application port of the fleet it names.
pub const CLIENT_OF: &str = "celld.eric.dev/client-of";

/// Finalizer that orders a fleet's deletion.
pub const LIFECYCLE_FINALIZER: &str = "celld.eric.dev/lifecycle-protection";
/// Finalizer that Kubernetes adds for `kubectl delete --cascade=orphan`.
pub const ORPHAN_FINALIZER: &str = "orphan";
/// Fleet annotation that keeps the workload and the disks when the fleet is deleted.
pub const DELETION_PROTECTION: &str = "celld.eric.dev/deletion-protection";
/// Fleet annotation that keeps the operator from deleting or releasing any of the fleet's claims.
pub const HOLD_DISKS: &str = "celld.eric.dev/hold-disks";
/// Fleet annotation that remembers the Istio control plane of a fleet that has been in a mesh.
pub const ISTIO_CONTROL_PLANE: &str = "celld.eric.dev/istio-control-plane";

/// Pod template annotation that carries `maintenance.restartToken`.
pub const RESTART_TOKEN: &str = "celld.eric.dev/restart-token";
/// Claim annotation that names the fleet's reservation.
pub const STORAGE_RESERVATION: &str = "celld.eric.dev/storage-reservation";
/// Annotation that lists the extra labels and annotations that plugins put on an object.
pub const RENDERED_KEYS: &str = "celld.eric.dev/rendered-keys";
/// Annotation of routing and mesh objects that lists those of their annotations which the operator manages.
pub const MANAGED_ANNOTATIONS: &str = "celld.eric.dev/routing-annotation-keys";
/// StatefulSet annotation with the cause of its latest template change, and the time of its latest restart.
pub const HEALING: &str = "celld.eric.dev/healing";
/// Scheduling gate that holds an Ordered member until the operator has given it a zone.
pub const ZONE_GATE: &str = "celld.eric.dev/bucket-zone";

/// Reservation annotation with the values that the mutable hashed fields had at creation.
pub const RESERVED_TUNING: &str = "celld.eric.dev/reserved-tuning";
/// Reservation annotation with the fleet's capacity history.
pub const CURRENT_OPERATION: &str = "celld.eric.dev/current-operation";
/// Reservation annotation with the state of the fleet's capacity plugin.
pub const CAPACITY_STATE: &str = "celld.eric.dev/capacity-state";
/// Reservation annotation that opens or shuts the startup gate of a seeded fleet.
pub const SEED_GATE: &str = "celld.eric.dev/seed-gate";

/// Annotation of a seeded fleet: `true` while its reservation is being made, and then that reservation's UID.
pub const SEED_RESERVATION_CREATED: &str = "celld.eric.dev/seed-reservation-created";
/// Reservation annotation by which the Go operator noted that members may have started.
pub const WORKLOAD_ATTEMPTED: &str = "celld.eric.dev/workload-creation-attempted";

/// Finalizer that keeps a preview until its fleet is gone.
pub const PREVIEW_FINALIZER: &str = "celld.eric.dev/preview";
/// Preview annotation that is set before its fleet is created.
pub const PREVIEW_FLEET_CREATED: &str = "celld.eric.dev/preview-fleet-created";
/// Preview annotation that stays from then until the fleet is known to exist.
pub const PREVIEW_FLEET_PENDING: &str = "celld.eric.dev/preview-fleet-pending";
/// Preview annotation with its parent's UID.
pub const PREVIEW_PARENT_UID: &str = "celld.eric.dev/preview-parent-fleet-uid";
/// Preview annotation with its URL.
pub const PREVIEW_URL: &str = "celld.eric.dev/preview-url";
/// Annotation of a seeded preview with the name of its fleet's reservation.
pub const PREVIEW_SEED_RESERVATION: &str = "celld.eric.dev/preview-seed-reservation";
/// Annotation of a preview's fleet with the requests and limits that a policy gave it.
pub const PREVIEW_DEFAULTS: &str = "celld.eric.dev/preview-defaults";
/// Annotation of a preview's fleet that takes it to zero members. The operator alone sets it.
pub const SLEEPING: &str = "celld.eric.dev/sleeping";
/// The name of the preview router's Service and Lease, and its Pods' `app.kubernetes.io/name`.
pub const ROUTER: &str = "celld-router";

/// Pod finalizer that holds a member's name while its disk is replaced.
pub const REPLACING_DISK: &str = "celld.eric.dev/replacing-disk";
/// Pod label by which held members are found.
pub const REPLACEMENT_FLEET: &str = "celld.eric.dev/replacement-fleet";
/// Pod annotation that records the claim being replaced.
pub const REPLACEMENT_CLAIM: &str = "celld.eric.dev/replacement-claim";

/// Node label that names the availability zone.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
/// Pod label that asks Istio for a sidecar, or declines one.
pub const ISTIO_INJECT: &str = "sidecar.istio.io/inject";
/// Pod annotation that makes Istio's proxy a native sidecar.
pub const ISTIO_NATIVE_SIDECAR: &str = "sidecar.istio.io/nativeSidecar";
/// Pod annotation with the addresses that bypass Istio's proxy.
pub const ISTIO_EXCLUDED_RANGES: &str = "traffic.sidecar.istio.io/excludeOutboundIPRanges";

/// The reason by which a capacity plugin that holds says that it would add members if `maxReplicas` allowed.
pub const AT_MAXIMUM: &str = "AtMaximum";

/// The container that runs celld.
pub const CONTAINER: &str = "celld";
/// The volume, and the claim template, that holds a member's data.
pub const DATA_VOLUME: &str = "data";
/// The port that serves the application.
pub const APPLICATION_PORT: i32 = 8080;
/// The port for peers and the operator. It has no authentication, and can stop a member.
pub const PEER_PORT: i32 = 8081;
