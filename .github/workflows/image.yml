# Builds the image and tries it on every change. A tag such as v0.1.0 also publishes it under the repository's name.
name: image

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  try:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build
        run: docker build --file deploy/Dockerfile --tag stepwatch .
      - name: Run it as the chart does, on a recorded incident
        run: |
          confined=(--rm --read-only --cap-drop ALL --security-opt no-new-privileges --network none)
          docker run "${confined[@]}" --entrypoint python stepwatch -c 'import bot.service'
          docker run "${confined[@]}" --volume "$PWD/tests/fixtures/snapshots:/snapshots:ro" stepwatch \
            status --snapshot /snapshots/hook-failed-3-failed --json > status.json
          grep hook_failed status.json

  publish:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the one that the chart will pull
        run: |
          if ! grep --fixed-strings --line-regexp "appVersion: ${GITHUB_REF_NAME#v}" deploy/chart/Chart.yaml; then
            echo "::error::The tag is not the appVersion of deploy/chart/Chart.yaml. Change one of them."
            exit 1
          fi
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: names
        uses: docker/metadata-action@v5
        with:
          images: ghcr.io/${{ github.repository }}
          tags: type=semver,pattern={{version}}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: deploy/Dockerfile
          platforms: linux/amd64,linux/arm64
          push: true
          sbom: true
          tags: ${{ steps.names.outputs.tags }}
          labels: ${{ steps.names.outputs.labels }}
