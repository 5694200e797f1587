# Builds the wheel and the image on every change, and tries both. A tag such as v0.2.0 also runs the tests, and then
# publishes the image with its SBOM and the chart to GitHub's registry, and the wheel to the tag's release.
name: release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash # Naming it turns pipefail on.

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the wheel, and run it away from the source
        run: |
          python -m pip wheel --no-deps --wheel-dir dist .
          python -m pip install --constraint requirements.txt dist/*.whl
          cd "$RUNNER_TEMP"
          python -c 'import bot.service.wiring'
      - name: Check that the tag is the version of the wheel and of the chart
        if: github.ref_type == 'tag'
        run: |
          version=${GITHUB_REF_NAME#v}
          has() { grep --fixed-strings --line-regexp "$2" "$1" || { echo "::error::$1 needs the line: $2"; exit 1; }; }
          has pyproject.toml "version = \"$version\""
          has deploy/chart/Chart.yaml "version: $version"
          has deploy/chart/Chart.yaml "appVersion: $version"
      - name: Build the image, and run it as the chart does on a recorded incident
        run: |
          docker build --file deploy/Dockerfile --tag stepwatch .
          confined=(--rm --read-only --cap-drop ALL --security-opt no-new-privileges --network none)
          docker run "${confined[@]}" --entrypoint python stepwatch -c 'import bot.service.wiring'
          docker run "${confined[@]}" --volume "$PWD/tests/fixtures/snapshots:/snapshots:ro" stepwatch \
            status --snapshot /snapshots/hook-failed-3-failed --json > status.json
          grep hook_failed status.json
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error

  test:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # The upgrade test takes the last release from Git.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  publish:
    if: github.ref_type == 'tag'
    needs: [build, test]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: dist
      - name: Choose the names, in the lower case that a registry needs
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v4
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      # helm uses Docker's login too.
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image with its SBOM
        uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}
      - name: Copy the SBOMs from the registry
        run: |
          docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{ json .SBOM }}' > sboms.json
          for arch in amd64 arm64; do
            jq --exit-status ".\"linux/$arch\".SPDX" sboms.json > "dist/stepwatch-$VERSION-$arch.spdx.json"
          done
      - name: Package the chart, with the published image as its default
        run: |
          sed --in-place "s|^  repository: \"\"$|  repository: $IMAGE|" deploy/chart/values.yaml
          helm package deploy/chart --destination dist
      - name: Publish the chart
        run: helm push "dist/stepwatch-$VERSION.tgz" "$CHARTS"
      - name: Publish the wheel, with the chart and the SBOMs beside it
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
