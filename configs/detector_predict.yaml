# Write a trained detector's boxes to boxes.csv, which flair.yaml takes as --data.boxes.
#   lightning predict --config detector_predict.yaml --ckpt_path best.ckpt --data.source VIDEOS
job: detector
output: runs/detections
