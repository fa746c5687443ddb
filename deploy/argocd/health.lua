-- Argo CD's health check for every kind of pgthaw.dev. It reads a status as kstatus does.

---@class Condition
---@field type string
---@field status string
---@field reason string
---@field message string

---@class Resource
---@field metadata { generation: integer }
---@field status? { observedGeneration?: integer, conditions?: Condition[] }

---@type Resource
local resource = obj
local status = resource.status or {}

---@type table<string, string>
local verdicts = { Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded" }

if status.observedGeneration == resource.metadata.generation then
  for _, condition in ipairs(status.conditions or {}) do
    if condition.status == "True" and verdicts[condition.type] then
      return { status = verdicts[condition.type], message = condition.reason .. ": " .. condition.message }
    end
  end
end
return { status = "Progressing", message = "Waiting for pgthaw's operator" }
