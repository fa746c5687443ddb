# Publishes the binaries, the image and the chart for a tag such as v0.1.0.
# It needs the variables REGISTRY (a host and a path) and REGISTRY_USER, and the secret REGISTRY_TOKEN.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
env:
  GH_TOKEN: ${{ github.token }}
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}

jobs:
  draft:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: Check the version, and draft the release
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" charts/pgthaw/Chart.yaml
          grep -qxF "appVersion: $version" charts/pgthaw/Chart.yaml
          awk -v version="$version" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md >notes
          test -s notes
          gh release create "$GITHUB_REF_NAME" --draft --notes-file notes

  build:
    needs: draft
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
      - name: Build
        run: |
          docker build --file Containerfile --target build --tag built .
          docker build --file Containerfile --tag "$REGISTRY/pgthaw:${GITHUB_REF_NAME#v}-$ARCH" .
          docker run --rm built tar -cz -C /src LICENSE -C target/release pgthaw kubectl-pgthaw >"pgthaw-linux-$ARCH.tar.gz"
          sha256sum "pgthaw-linux-$ARCH.tar.gz" >"pgthaw-linux-$ARCH.sha256"
      - name: Upload
        env:
          TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$TOKEN"
          docker push "$REGISTRY/pgthaw:${GITHUB_REF_NAME#v}-$ARCH"
          gh release upload "$GITHUB_REF_NAME" pgthaw-linux-*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: Publish the image, the chart and the release
        env:
          TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          version=${GITHUB_REF_NAME#v} image=$REGISTRY/pgthaw
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$image:$version" "$image:$version"-{amd64,arm64}
          sed -i "s|^  repository: pgthaw$|  repository: $image|" charts/pgthaw/values.yaml
          helm package charts/pgthaw
          helm push "pgthaw-$version.tgz" "oci://$REGISTRY/charts"
          gh release upload "$GITHUB_REF_NAME" "pgthaw-$version.tgz"
          gh release edit "$GITHUB_REF_NAME" --draft=false
