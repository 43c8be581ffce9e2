name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        arch: [amd64, arm64]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # A program that is built here also runs on systems whose C library is older than the runner's.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        run: 'grep --line-regexp --fixed-strings "appVersion: ${GITHUB_REF_NAME#v}" charts/celld-operator/Chart.yaml'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: matrix.arch == 'arm64'
        run: apt-get update && apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: make dist ARCH=${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: dist/celld-operator-*-linux-*

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: scripts/setup cluster-tools && scripts/setup oci-tools
      - name: Push and sign
        env:
          GH_TOKEN: ${{ github.token }}
          COSIGN_PRIVATE_KEY: ${{ secrets.COSIGN_PRIVATE_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          scripts/publish "$GITHUB_REF_NAME" "ghcr.io/$GITHUB_REPOSITORY" dist
      - name: Attach the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
