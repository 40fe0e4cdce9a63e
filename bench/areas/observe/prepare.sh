# shellcheck shell=bash
need_python a13n-observer
