# Train a segmenter by active learning. Without --data.root it runs on generated demo data.
#   lightning fit --config al_pipeline.yaml --data.root DIR --output RUN
job: active_learning
output: runs/al_pipeline
model:
  architecture: frozen_vit
active_learning:
  strategy: balanced
  unit: images  # or points, each of which takes one key press
  budget: null  # 0.125 of the pool's images, or 2000 points
  rounds: null  # 3, or 8 for points
  steps_per_round: 700
