# From a dive to its events, coverage and report, faster than playback.
#   lightning predict --config inspect.yaml --ckpt_path FIT_RUN --data.source DIVE --output RUN
job: segment
output: runs/inspect
model:
  image_side_px: 336  # null is the model's own, which sees smaller things and takes up to 3 times as long
  int8: true
data:
  frames_per_s: 1  # anything that is in view for less than the time between may be missed
  closer_frames_per_s: 4  # where something comes or goes
masks:
  compact: true
inspection:
  navigation: null  # a CSV with time and KP, easting and northing, latitude and longitude, or depth
