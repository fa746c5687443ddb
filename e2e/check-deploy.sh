#!/usr/bin/env bash
# Checks the chart, and what else installs or watches the operator. It needs no cluster.
# With UPDATE_EXPECT=1 it refreshes deploy/operator.yaml from the chart.
set -euo pipefail
cd "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/.."
PATH=${PGTHAW_TOOLS:-/var/cache/pgthaw/tools}:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

render() { helm template pgthaw charts/pgthaw --namespace pgthaw-system --set crds.install=false "$@"; }

helm lint --strict charts/pgthaw
helm lint --strict charts/pgthaw --set 'watchNamespaces={a,b},populator.enabled=false,webhook.enabled=false,monitoring.enabled=true'

# The committed copy also shows that rendering gives the same result each time.
{
  echo "# Generated from the chart by \`UPDATE_EXPECT=1 e2e/check-deploy.sh\`."
  render | grep -v 'managed-by: Helm'
} >"$work/operator.yaml"
if [[ ${UPDATE_EXPECT:-} ]]; then cp "$work/operator.yaml" deploy/; fi
diff -u deploy/operator.yaml "$work/operator.yaml"

render --set monitoring.enabled=true --show-only templates/monitoring.yaml | sed -n '/^  groups:/,$p' >"$work/alerts.yaml"
cp e2e/manifests/alerts-test.yaml "$work"
promtool test rules "$work/alerts-test.yaml"

project=$(realpath --relative-to "$work" .)
echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}}' >"$work/argocd-cm.yaml"
cat >"$work/kustomization.yaml" <<END
resources: [$project, argocd-cm.yaml]
components: [$project/deploy/argocd]
images: [{name: pgthaw, newName: localhost/other, newTag: new}]
END
kustomize build "$work" >"$work/built"
# The operator's image and its Jobs', and a health check for each kind.
(($(grep -c ': localhost/other:new$' "$work/built") == 2))
(($(grep -c 'customizations.health.pgthaw.dev_' "$work/built") == 3))

luacheck --quiet --std lua51 --read-globals obj -- deploy/argocd
lua-language-server --check deploy/argocd --checklevel Warning --logpath "$work/log" --metapath "$work/meta"
