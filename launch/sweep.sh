#!/usr/bin/env bash
# Trains once for each seed, one run on each GPU at a time. Arguments go to gsjax.main.
# Each run gets the folder $SWEEP_DIR/seedN, and its output goes to seedN.log beside it.
#
#   SEEDS="0 1 2 3" SWEEP_DIR=runs/mnist launch/sweep.sh --config=configs/mnist100.py
exec "${PYTHON:-python}" -m gsjax.sweep "$@"
