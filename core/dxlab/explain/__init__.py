"""Attribution of predictions: SHAP values, feature maps and Grad-CAM."""
