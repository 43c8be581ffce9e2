# When a disk may go. Each row is a case of `plugin test`, with two expectations in place of `expect`:
#   builtin: what the built-in answers. Its verdict has passed the guard.
#   guard:   what the guard says to a plugin that asks for `asks` (by default, the disk of member 2): `allows`, or
#            words of its refusal.

# Evidence
- name: celld exits at every start
  members: &crashing [{}, {}, {downFor: 45m, waiting: CrashLoopBackOff}]
  builtin: &replaces {verdict: replaceDisk, member: 2}
  guard: allows
- name: running but unready
  members: &unready [{}, {}, {downFor: 45m}]
  builtin: {verdict: nothing, message: "may still be recovering. Only if the disk is at fault, discard it with `kubectl delete pvc/data-shop-2 pod/shop-2 -n fleets --wait=false`"}
  guard: nothing points at its disk
- name: killed for lack of memory
  members: [{}, {}, {downFor: 45m, outOfMemory: true}]
  builtin: {verdict: nothing, message: lack of memory}
  guard: lack of memory
- name: a crash on a disk that it has never been Ready on
  members: &new-disk [{}, {}, {downFor: 45m, waiting: CrashLoopBackOff, disk: new}]
  builtin: {verdict: nothing, message: never been Ready}
  guard: never been Ready
- name: an image that cannot be pulled
  members: &bad-image [{}, {}, {downFor: 45m, waiting: ImagePullBackOff}]
  builtin: {verdict: nothing, message: image or configuration (ImagePullBackOff)}
  guard: image or configuration
- name: a missing Secret volume
  members: [{}, {}, {downFor: 45m, waiting: ContainerCreating}]
  builtin: {verdict: nothing, message: no Event blames its data volume}
  guard: no Event blames
- name: a reason that nobody has heard of
  members: [{}, {}, {downFor: 45m, waiting: SomethingNew}]
  builtin: {verdict: nothing, message: SomethingNew}
  guard: nothing points at its disk
- name: a volume that cannot attach
  members: &unattachable [{}, {}, {downFor: 45m, volumeEvent: 'AttachVolume.Attach failed for volume "pvc-1" : rpc error: code = NotFound'}]
  builtin: *replaces
  guard: allows
- name: Multi-Attach
  members: [{}, {}, {downFor: 45m, volumeEvent: 'Multi-Attach error for volume "pvc-1" Volume is already exclusively attached'}]
  builtin: {verdict: nothing, message: attached to another node}
  guard: attached to another node
- name: an absent CSI driver
  members: [{}, {}, {downFor: 45m, volumeEvent: 'MountVolume.MountDevice failed for volume "pvc-1" : driver name x not found in the list of registered CSI drivers'}]
  builtin: {verdict: nothing, message: CSI driver}
  guard: CSI driver
- name: a disk in a zone that the spread no longer allows
  members: &stranded [{}, {}, {downFor: 45m, unschedulable: "0/6 nodes are available: 2 node(s) didn't match pod topology spread constraints, 4 node(s) didn't match PersistentVolume's node affinity."}]
  builtin: *replaces
  guard: allows
- name: the same without the counts
  members: [{}, {}, {downFor: 45m, unschedulable: "didn't match pod topology spread constraints and didn't match PersistentVolume's node affinity"}]
  builtin: *replaces
  guard: allows
- name: a full pool
  members: &full [{}, {}, {downFor: 45m, unschedulable: "0/6 nodes are available: 6 Insufficient cpu. preemption: 0/6 nodes are available: 6 node(s) had volume node affinity conflict."}]
  builtin: {verdict: nothing, reason: MemberUnschedulable, message: does not blame its volume}
  guard: does not blame its volume
- name: a full pool in the disk's zone
  fleet: &relaxed {spec: {placement: {mode: Relaxed}}}
  members: [{}, {}, {downFor: 45m, unschedulable: "0/6 nodes are available: 2 Insufficient memory, 4 node(s) had volume node affinity conflict."}]
  builtin: {verdict: nothing, message: full or cordoned}
  guard: full or cordoned
- name: a cordoned pool in the disk's zone
  fleet: *relaxed
  members: [{}, {}, {downFor: 45m, unschedulable: "0/6 nodes are available: 2 node(s) were unschedulable, 4 node(s) had volume node affinity conflict."}]
  builtin: {verdict: nothing, message: full or cordoned}
  guard: full or cordoned
- name: a zone outage under a placement that needs the zone
  members: &outage [{}, {}, {downFor: 45m, unschedulable: "0/6 nodes are available: 2 node(s) had untolerated taint {node.kubernetes.io/unreachable: }, 4 node(s) had volume node affinity conflict."}]
  builtin: {verdict: nothing, message: nowhere to go}
  guard: nowhere to go
- name: a zone outage under Relaxed placement
  fleet: *relaxed
  members: *outage
  builtin: *replaces
  guard: allows
- name: a local disk on a dead node, with a free node in the only zone
  fleet: &one-zone {spec: {placement: {zones: [us-east-1a], azCount: 1}}}
  members: *outage
  builtin: *replaces
  guard: allows
- name: the same where every other node has a member
  fleet: *one-zone
  members: [{}, {}, {downFor: 45m, unschedulable: "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 node(s) didn't match PersistentVolume's node affinity."}]
  builtin: {verdict: nothing, message: nowhere to go}
  guard: nowhere to go

# Changes
- {name: a crash during the owner's edit, members: *crashing, rollout: owner, builtin: {verdict: nothing, message: an edit to the fleet is unfinished}, guard: an edit to the fleet}
- {name: a crash during a plugin's change, members: *crashing, rollout: platform, builtin: {verdict: nothing, message: a plugin or the operator}, guard: a plugin or the operator}
- {name: a crash while an edit waits, members: *crashing, pendingChange: owner, builtin: {verdict: nothing, message: waits to be applied}, guard: waits to be applied}
- {name: a crash while a plugin's change waits, members: *crashing, pendingChange: platform, builtin: {verdict: nothing, message: waits to be applied}, guard: waits to be applied}
- {name: a crash during an edit that keeps the placement, members: *crashing, rollout: owner, changesKeepPlacement: true, builtin: {verdict: nothing}, guard: an edit to the fleet}
- {name: a stranded disk during a change of placement, members: *stranded, rollout: owner, builtin: {verdict: nothing, message: an edit to the fleet}, guard: an edit to the fleet}
- {name: a stranded disk during an unrelated edit, members: *stranded, rollout: owner, changesKeepPlacement: true, builtin: *replaces, guard: allows}
- {name: an unattachable disk while an unrelated change waits, members: *unattachable, pendingChange: platform, changesKeepPlacement: true, builtin: *replaces, guard: allows}

# The delay
- name: down for less than the delay
  members: [{}, {}, {downFor: 9m, waiting: CrashLoopBackOff}]
  builtin: {verdict: waitUntil, until: "2026-01-05T12:01:00Z", message: it is replaced on a fresh disk at 2026-01-05T12:01:00Z unless it returns}
  guard: not been down for the replacement delay
- name: the delay runs from when the last other member turned Ready
  members: [{readyFor: 6m}, {}, {downFor: 45m, waiting: CrashLoopBackOff}]
  builtin: {verdict: waitUntil, until: "2026-01-05T12:04:00Z"}
  guard: not been the only member down
- {name: this process has not seen the whole delay, members: *crashing, observedFor: 3m, builtin: {verdict: waitUntil, until: "2026-01-05T12:07:00Z"}, guard: has not itself seen it}
- name: two members are down
  members: &two-down [{downFor: 45m}, {}, {downFor: 45m, waiting: CrashLoopBackOff}]
  builtin: {verdict: nothing}
  guard: not every other member has been Ready

# The other rules
- {name: another disk was replaced today, members: *crashing, lastReplacement: 23h, builtin: {verdict: waitUntil, until: "2026-01-05T13:00:00Z", message: kubectl delete pvc/data-shop-2}, guard: last 24 hours}
- {name: another disk was replaced over a day ago, members: *crashing, lastReplacement: 24h, builtin: *replaces, guard: allows}
- {name: no new claim can be made, members: *crashing, missingPrerequisite: the StorageClass is gone, builtin: {verdict: nothing, message: the StorageClass is gone}, guard: the StorageClass is gone}
- name: the only member
  members: &only [{downFor: 45m, waiting: CrashLoopBackOff}]
  asks: {replaceDisk: 0}
  builtin: {verdict: nothing, message: only member}
  guard: only member
- name: hold-disks
  fleet: &held {metadata: {annotations: {celld.eric.dev/hold-disks: "true"}}}
  members: *crashing
  builtin: {verdict: nothing, message: hold-disks}
  guard: hold-disks
- {name: another member's claim is not usable, members: [{disk: pending}, {}, {downFor: 45m, waiting: CrashLoopBackOff}], builtin: {verdict: nothing}, guard: another member's claim}

# The opt-in lifts the need for evidence, and the rule on changes for the owner's edits. It lifts nothing else.
- {name: opt-in and no evidence, replaceDisksWithoutEvidence: true, members: *unready, builtin: *replaces, guard: allows}
- {name: opt-in and a full pool, replaceDisksWithoutEvidence: true, members: *full, builtin: *replaces, guard: allows}
- {name: opt-in and a bad image, replaceDisksWithoutEvidence: true, members: *bad-image, builtin: {verdict: nothing}, guard: image or configuration}
- {name: opt-in and a new disk, replaceDisksWithoutEvidence: true, members: *new-disk, builtin: {verdict: nothing}, guard: made for its current Pod}
- {name: opt-in and the owner's edit, replaceDisksWithoutEvidence: true, members: *crashing, rollout: owner, builtin: {verdict: nothing}, guard: allows}
- {name: opt-in and the setting off, replaceDisksWithoutEvidence: true, settings: &off {keepDiskAfterOwnerChange: false}, members: *crashing, rollout: owner, builtin: *replaces, guard: allows}
- {name: the setting off without the opt-in, settings: *off, members: *crashing, rollout: owner, builtin: {verdict: nothing, message: needs replaceDisksWithoutEvidence}, guard: an edit to the fleet}
- {name: opt-in and a plugin's change, replaceDisksWithoutEvidence: true, settings: *off, members: *crashing, rollout: platform, builtin: {verdict: nothing}, guard: a plugin or the operator}
- {name: opt-in and two down, replaceDisksWithoutEvidence: true, members: *two-down, builtin: {verdict: nothing}, guard: not every other member}
- {name: opt-in and a new process, replaceDisksWithoutEvidence: true, members: *unready, observedFor: 1m, builtin: {verdict: waitUntil}, guard: has not itself seen it}
- {name: opt-in and a replacement today, replaceDisksWithoutEvidence: true, members: *unready, lastReplacement: 1h, builtin: {verdict: waitUntil}, guard: last 24 hours}
- {name: opt-in and no new claim, replaceDisksWithoutEvidence: true, members: *unready, missingPrerequisite: no class, builtin: {verdict: nothing}, guard: no class}
- {name: opt-in and hold-disks, replaceDisksWithoutEvidence: true, fleet: *held, members: *unready, builtin: {verdict: nothing}, guard: hold-disks}
- {name: opt-in and the only member, replaceDisksWithoutEvidence: true, members: *only, asks: {replaceDisk: 0}, builtin: {verdict: nothing}, guard: only member}

# Claims that are Lost
- {name: a Lost claim of a member that is down, members: &lost [{downFor: 1m}, {}, {downFor: 1s, disk: lost}], observedFor: 1s, lastReplacement: 1h, builtin: *replaces, guard: allows}
- {name: a Lost claim of a Ready member, members: [{}, {}, {disk: lost}], builtin: *replaces, guard: allows}
- {name: the same while another has just returned, members: [{readyFor: 4m}, {}, {disk: lost}], builtin: {verdict: waitUntil, until: "2026-01-05T12:01:00Z"}, guard: it is Ready}
- {name: two Lost claims, members: &two-lost [{}, {downFor: 45m, disk: lost}, {downFor: 45m, disk: lost}], observedFor: 9m, builtin: {verdict: waitUntil, until: "2026-01-05T12:01:00Z"}, guard: several claims are Lost}
- {name: two Lost claims after the delay, members: *two-lost, observedFor: 10m, builtin: {verdict: replaceDisk, member: 1}, guard: allows}
- {name: every claim is Lost, members: [{disk: lost}, {disk: lost}, {downFor: 45m, disk: lost}], builtin: &at-risk {verdict: nothing, reason: DisksAtRisk}, guard: no member has a usable claim}
- {name: a Lost claim under hold-disks, fleet: *held, members: *lost, builtin: {verdict: nothing, message: hold-disks}, guard: hold-disks}
- {name: a Lost claim with no class, members: *lost, missingPrerequisite: no class, builtin: {verdict: nothing, message: no class}, guard: no class}

# Claims that a person has deleted
- {name: a deleted claim of a member that is down, members: [{downFor: 1m}, {}, {downFor: 1s, disk: terminating}], asks: &restart {restart: 2}, builtin: &restarts {verdict: restart, member: 2}, guard: allows}
- {name: a deleted claim of a Ready member, members: &deleted [{}, {}, {disk: terminating}], asks: *restart, builtin: *restarts, guard: allows}
- {name: the same while another is down, members: [{downFor: 1m}, {}, {disk: terminating}], asks: *restart, builtin: {verdict: nothing, message: another is not}, guard: it is Ready}
- {name: the same while another has just returned, members: [{readyFor: 4m}, {}, {disk: terminating}], asks: *restart, builtin: {verdict: waitUntil}, guard: five minutes}
- {name: two deleted claims, members: [{}, {disk: terminating}, {downFor: 1h, disk: terminating}], asks: *restart, builtin: *at-risk, guard: several running members}
- {name: two deleted claims and a dead node, members: [{}, {disk: terminating}, {terminatingFor: 1h, disk: terminating}], asks: {forceDelete: 2}, builtin: *at-risk, guard: several running members}
- {name: two deleted claims and an abandoned template, members: [{disk: terminating}, {disk: terminating}, {downFor: 1h, abandonedRevision: true}], asks: *restart, builtin: *at-risk, guard: several running members}
- {name: the only member's claim is deleted, members: [{disk: terminating}], asks: {restart: 0}, builtin: *at-risk, guard: no member has a usable claim}
- {name: a deleted claim under hold-disks, fleet: *held, members: *deleted, asks: *restart, builtin: *at-risk, guard: hold-disks}
- {name: a well member while another's claim is deleted, members: *deleted, asks: {restart: 0}, builtin: *restarts, guard: a claim is Lost or being deleted}
