# Argo CD's health check for hubsync's kinds and for claims, as a patch of the ConfigMap argocd-cm.
# Put the group of your claims in the place of example.org, with a line for each further group.
data:
  resource.customizations: |
    hubsync.dev/ClusterTemplate: &hubsync
      health.lua: |
        local status = obj.status or {}
        local conditions = {}
        for _, condition in ipairs(status.conditions or {}) do
          conditions[condition.type] = condition
        end
        local ready, synced = conditions.Ready, conditions.Synced
        if ready == nil or (status.observedGeneration or -1) < obj.metadata.generation then
          return {status = "Progressing", message = "The hub has not reported on this generation"}
        end

        local cause = ready
        if ready.status == "True" then
          if synced == nil or synced.status ~= "False" then
            return {status = "Healthy"}
          end
          cause = synced
        end
        local byReason = {
          Pending = "Progressing", Waiting = "Progressing", NotReady = "Progressing", Deleting = "Progressing", RollingOut = "Progressing",
          Paused = "Suspended", RemovalHeld = "Suspended",
        }
        return {status = byReason[cause.reason] or "Degraded", message = cause.reason .. ": " .. (cause.message or "")}
    hubsync.dev/ClaimDefinition: *hubsync
    hubsync.dev/Composition: *hubsync
    hubsync.dev/MemberCluster: *hubsync
    "example.org/*": *hubsync
