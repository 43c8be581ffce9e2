# What `celld-operator plugin list` prints. A test loads each example, and compares the settings with the plugin's own.
- name: placement
  role: render
  description: Puts members on a node pool, with a priority, labels and pull Secrets.
  settings:
    - {name: tolerations, description: "Tolerations to add, as in a Pod. Each needs a key."}
    - {name: nodeSelector, description: Labels that a member's node must have.}
    - {name: priorityClassName, description: The PriorityClass of the Pods.}
    - {name: labels, description: Labels to add to the Pods.}
    - {name: pullSecrets, description: The names of image pull Secrets in the fleet's namespace.}
  example:
    settings:
      tolerations: [{key: example.com/pool, value: celld, effect: NoSchedule}]
      nodeSelector: {example.com/pool: celld}
- name: patch
  role: render
  description: Applies strategic merge patches to a fleet's objects. Most changes need a grant under allow.
  settings:
    - {name: workload, description: A patch for the Deployment or the StatefulSet.}
    - {name: service, description: A patch for the application's Service.}
    - {name: peerService, description: A patch for the Service by which members find each other.}
    - {name: networkPolicy, description: "A patch for the NetworkPolicy. To add rules, list the entry {$patch: append} with them."}
    - {name: disruptionBudget, description: A patch for the PodDisruptionBudget.}
    - {name: httpRoute, description: A patch for the HTTPRoute of spec.routing.}
    - {name: ingress, description: A patch for the Ingress of spec.routing.}
    - {name: routingPolicy, description: A patch for the NetworkPolicy of spec.routing.}
    - {name: authorizationPolicy, description: A patch for the AuthorizationPolicy of spec.mesh.}
    - {name: peerAuthentication, description: A patch for the PeerAuthentication of spec.mesh.}
  example:
    settings:
      workload: {spec: {template: {spec: {containers: [{name: log-shipper, image: registry.example.com/shipper:3}]}}}}
    allow: ["workload.spec.template.spec.containers[log-shipper]"]
- name: capacity
  role: capacity
  description: The default, which follows the thresholds in spec.capacity. Name it only to change its limits.
  settings: []
  example:
    limits: {memory: 16Mi}
- name: business-hours
  role: capacity
  description: The default capacity plugin, with a minimum number of members from Monday to Friday.
  settings:
    - {name: timezone, required: true, description: "The time zone of the hours, such as Europe/Berlin."}
    - {name: weekdayFloor, required: true, description: The minimum number of members during the hours.}
    - {name: hours, description: "The hour at which the floor starts and the hour at which it ends. The default is [8, 18]."}
  example:
    settings: {timezone: Europe/Berlin, weekdayFloor: 6}
- name: cells-per-member
  role: capacity
  description: One member per N resident cells, or per N units of a signal.
  settings:
    - {name: perMember, required: true, description: "The cells, or the amount of the signal, for each member."}
    - {name: signal, description: "The name of one of the plugin's signals, to count in place of cells."}
  example:
    settings: {perMember: 500}
- name: healing
  role: healing
  description: The default, which frees Pods on lost nodes and replaces a disk that is at fault.
  settings:
    - name: keepDiskAfterOwnerChange
      description: Keeps a disk while an edit of the fleet is unfinished. The default is true, and false takes effect only if replaceDisksWithoutEvidence is set.
  example:
    limits: {memory: 16Mi}
- name: maintenance-window
  role: healing
  description: The default healing plugin, except that a disk which still exists is replaced only in a daily window.
  settings:
    - {name: startHourUtc, required: true, description: "The hour at which the window opens, from 0 to 23."}
    - {name: hours, required: true, description: "The length of the window, from 1 to 24."}
  example:
    settings: {startHourUtc: 23, hours: 3}
- name: house-rules
  role: validation
  description: Refuses a fleet whose image is from another registry, or that lacks a label.
  settings:
    - {name: allowedRegistries, description: "Hosts, each with a path if only a part of it is allowed. With none, any image passes."}
    - {name: requiredLabels, description: The labels that every fleet must have.}
  example:
    settings: {allowedRegistries: [registry.example.com], requiredLabels: [team]}
