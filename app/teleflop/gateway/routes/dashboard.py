"""The dashboard, and the pictures of arrays that it shows."""

from fastapi import APIRouter

router = APIRouter()
