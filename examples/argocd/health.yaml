# Teaches Argo CD the health of a fleet:
#   kubectl -n argocd patch configmap argocd-cm --patch-file examples/argocd/health.yaml
data:
  resource.customizations.health.celld.eric.dev_CelldFleet: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen the latest spec"}
    end
    local holds, reason, message = {}, "", ""
    for _, condition in ipairs(status.conditions or {}) do
      holds[condition.type] = condition.status == "True"
      if condition.type == "Ready" then
        reason, message = condition.reason, condition.message
      end
    end
    if holds.MaintenancePaused or reason == "Stopped" then
      return {status = "Suspended", message = message}
    elseif holds.Blocked then
      return {status = "Degraded", message = message}
    elseif holds.Progressing or not holds.Ready then
      return {status = "Progressing", message = message}
    end
    return {status = "Healthy", message = message}
